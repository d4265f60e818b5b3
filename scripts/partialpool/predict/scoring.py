"""How likely each row is under each draw."""

from partialpool.arrays import Floats
from partialpool.engines.arms.comparisons import comparisons_of
from partialpool.engines.base import row_sizes
from partialpool.engines.protocol import AnyEngine
from partialpool.model.design import Design
from partialpool.model.draws import Effects, State


def row_log_likelihoods(engine: AnyEngine, state: State, effects: Effects, rows: Design) -> Floats:
    """With shape (draws, rows), given the effects of the units of `rows`."""
    means, sizes = (
        engine.standard.row_means(state, effects, rows),
        row_sizes(engine.model, state, rows),
    )
    if rows.arms is not None:
        return comparisons_of(engine.model.family, rows.arms).at(means)
    return engine.model.likelihood_at(state).log_density(rows.outcome, means, sizes)
