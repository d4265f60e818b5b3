"""Complete pooling of counts: one regression for all groups, by Laplace's approximation."""

from dataclasses import dataclass, replace

import numpy as np

from partialpool.arrays import Floats, blocks
from partialpool.engines.approximation import approximate
from partialpool.engines.count_rows import CountRows
from partialpool.model.priors.density import location_log_density, location_moments
from partialpool.model.priors.grammar import Prior

_INFLUENTIAL = 0.01  # how far a group's own pull may lower its score before it is refitted
_REFIT_TERMS = 2e7  # rows × columns × refits


@dataclass(frozen=True)
class CommonFit:
    fixed: Floats
    curvature: Floats
    log_marginal: float  # up to a constant


def fit_common(rows: CountRows, priors: list[Prior], start: Floats) -> CommonFit:
    """The normal priors keep separated outcomes finite."""
    cells, covariates = np.arange(len(rows.sets.lengths)), rows.design[:, 1:]
    fit = approximate(
        rows.working,
        start,
        covariates,
        priors,
        cells,
        dispersed=False,
        regional=False,
        tolerance=1e-7,
    )
    height = rows.log_kernel(rows.linear(fit.origin)).sum()
    height += float(location_log_density(location_moments(priors), fit.origin))
    return CommonFit(fit.origin, fit.curvature, height - np.linalg.slogdet(fit.curvature)[1] / 2)


def held_out_scores(rows: CountRows, priors: list[Prior], whole: CommonFit) -> Floats:
    """One Newton step stands for the fit without a group; the most influential are refitted."""
    linear, count = rows.linear(whole.fixed), len(rows.sets.lengths)
    expected, variance = rows.moments(linear)
    constants, pull = rows.sets.total(rows.log_constant()), np.empty(count)
    for block in blocks(count, whole.curvature.size + rows.design.size // count):
        sets = rows.sets.select(np.arange(count)[block])
        columns = rows.design[sets.items].T
        gradient = sets.total(columns * (rows.outcome - expected)[sets.items]).T
        weighted = columns * variance[sets.items]
        rest = whole.curvature - np.array([sets.total(weighted * c) for c in columns]).T
        moved = (gradient * np.linalg.solve(rest, gradient[..., None])[..., 0]).sum(axis=1)
        widened = np.linalg.slogdet(whole.curvature)[1] - np.linalg.slogdet(rest)[1]
        pull[block] = (moved + widened) / 2
    scores = rows.sets.total(rows.log_kernel(linear)) - pull
    strongest = np.argsort(-pull)[: int(np.clip(_REFIT_TERMS / rows.design.size, 3, 100))]
    for group in strongest[pull[strongest] > _INFLUENTIAL]:
        kept = rows.group != group
        others = replace(rows, outcome=rows.outcome * kept, size=rows.size * kept)
        scores[group] = whole.log_marginal - fit_common(others, priors, whole.fixed).log_marginal
    return scores + constants
