"""Everything that the findings rule stores for one verified fit."""

from partialpool.dataset import Cases
from partialpool.families.protocol import Family, State
from partialpool.findings.cases import describe_defaults
from partialpool.findings.criticism import criticise
from partialpool.findings.predictions import predict
from partialpool.findings.results import Findings
from partialpool.findings.sensitivity import prior_sensitivity
from partialpool.inference.results import Solution


def examine(
    family: Family,
    state: State,
    solution: Solution,
    cases: Cases | None = None,
    *,
    log_ratio: bool = False,
    seed: int,
) -> Findings:
    notes = describe_defaults(family, with_known=cases is None)
    criticism = criticise(family, state, seed)
    sensitivity, of_priors = prior_sensitivity(family, state, seed)
    return Findings(
        predictions=predict(family, state, solution, cases, log_ratio=log_ratio, seed=seed),
        prediction_notes=notes if cases is None else notes + cases.rows.notes,
        checks=criticism.checks,
        replicated=criticism.replicated,
        trends=criticism.trends,
        sensitivity=sensitivity,
        sentences=(*criticism.sentences, *of_priors),
    )
