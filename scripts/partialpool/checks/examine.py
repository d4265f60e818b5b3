"""Everything that the findings rule stores for one verified fit."""

from partialpool.checks.criticism import criticise
from partialpool.checks.results import Findings
from partialpool.checks.sensitivity import prior_sensitivity, published_quantiles
from partialpool.checks.small_studies import small_studies_of
from partialpool.engines.protocol import AnyEngine
from partialpool.model.design import Cases
from partialpool.model.draws import State
from partialpool.predict.cases import describe_defaults
from partialpool.predict.formulas import affordable_for_rows
from partialpool.predict.predictions import predict
from partialpool.results import Solution


def examine(
    engine: AnyEngine,
    state: State,
    solution: Solution,
    cases: Cases | None = None,
    *,
    natural_scale: str | None = None,
    seed: int,
) -> Findings:
    notes = describe_defaults(engine, with_known=cases is None)
    criticism = criticise(engine, state, seed)
    state = affordable_for_rows(engine, state)  # once, since a formula's engine caches by state
    predictions = predict(engine, state, solution, cases, natural_scale=natural_scale, seed=seed)
    published = published_quantiles(engine, solution.tables, predictions)
    sensitivity, of_priors = prior_sensitivity(engine, state, seed, published)
    return Findings(
        predictions=predictions,
        prediction_notes=notes if cases is None else notes + cases.rows.notes,
        checks=criticism.checks,
        replicated=criticism.replicated,
        trends=criticism.trends,
        sensitivity=sensitivity,
        sentences=(*criticism.sentences, *of_priors),
        small_studies=small_studies_of(engine.model, engine.data),
    )
