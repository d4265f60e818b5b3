"""The mean outcome over the data's rows when some predictors are changed, for each draw.

    mean = Σᵢ wᵢ outcome(xᵢ'β + offsetᵢ), with wᵢ the row's share of the trials, exposure or rows.

Every group's own effects are 0 in it. With the identity link it is the value at the mean row.
Otherwise, if the distinct rows are many, a sample of them is summed for each draw. The error that
this makes is computed from all rows, to first order about the posterior mean, and taken off.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partialpool.arrays import Floats, Ints, blocks, distinct_rows, evenly_spaced, sum_by
from partialpool.draws import part_of
from partialpool.effects.predictors import Setting, coded, coefficients, inputs_of
from partialpool.engines.protocol import AnyEngine
from partialpool.model.coding import Column, multiplied
from partialpool.model.draws import LATENT, State

MOST_ROWS = 1000  # that are summed for every draw
_FEWEST_ROWS, _MOST_TERMS = 100, 2e8  # means × draws × rows
_MOST_CELLS = 1e9  # means × columns × rows, in the sums over all rows
_STRATA = 10
_STEP = 1e-4  # of a central difference, in the predictor's sds
_LINK_STEP = 1e-4  # and of one in the linear predictor


@dataclass(frozen=True)
class Average:
    outcomes: State  # by `parameter` of groups.csv: `theta`, after any categories' probabilities
    linear: Floats  # the mean of the linear predictor


def _systematic(order: Ints, weights: Floats, count: int) -> tuple[Ints, Floats]:
    """Rows at `count` even steps of the cumulative weight, and the weight that each then has."""
    if len(order) <= count:
        return order, weights[order]
    places = weights[order].cumsum().searchsorted((np.arange(count) + 0.5) / count)
    places, repeats = np.unique(places, return_counts=True)
    return order[places], repeats / count


class Averager:
    def __init__(self, engine: AnyEngine, state: State) -> None:
        data, self.model = engine.data, engine.model
        self.coding, inputs = coded(data)
        self.predictors = inputs_of(self.coding, inputs, data.size)
        self.coefficients = coefficients(engine, state)
        # Beside standard errors, sigma is no noise of a measurement.
        self.state = {n: v for n, v in state.items() if n != LATENT and data.se is None}
        self.is_linear = self.model.likelihood.support == "real" and not self.model.categories

        offset = np.zeros(data.row_count) if data.offset is None else data.offset
        informed = np.flatnonzero(data.size > 0)
        first, kind = distinct_rows(*(v[informed] for v in (offset, *inputs.values())))
        rows, self.weights = informed[first], sum_by(kind, data.size[informed], len(first))
        self.weights /= self.weights.sum()
        self.offset, self.inputs = offset[rows], {k: v[rows] for k, v in inputs.items()}

        counts = {p.name: len(p.settings) for p in self.predictors}
        means = sum(
            counts[p.name] * (1 + sum(counts.get(name, 0) for name in p.partners))
            for p in self.predictors
        )
        draws, width = self.coefficients.shape
        self._centre = self.coefficients.mean(axis=0)
        order = self._order(self._matrix(np.arange(len(rows)), {}))
        self._whole = _systematic(order, self.weights, int(_MOST_CELLS / max(means * width, 1)))
        most = _MOST_TERMS / max(means, 1) / draws / max(len(self.model.categories), 1)
        self._sample = _systematic(order, self.weights, int(np.clip(most, _FEWEST_ROWS, MOST_ROWS)))

    def _order(self, matrix: Floats) -> Ints:
        """Even steps along it balance a sample in both things that its error depends on: how sure
        a row's linear predictor is, and its size."""
        draws = self.coefficients[evenly_spaced(len(self.coefficients), 200)] - self._centre
        doubt = (matrix @ (draws.T @ draws) * matrix).sum(axis=1)
        stratum = doubt.argsort(kind="stable").argsort() * _STRATA // len(doubt)
        linear = matrix @ self._centre + self.offset
        return np.asarray(np.lexsort((linear * (-1) ** stratum, stratum)))

    def is_estimable(self, setting: Setting, nudge: Setting | None = None) -> bool:
        """Whether the changed rows are combinations of the data's own, as a row in an empty cell of
        an interaction is not. The aliased columns then follow from the others as in the data."""
        if not self.coding.aliased:
            return True
        columns, width = self.coding.fixed + self.coding.aliased, len(self.coding.fixed)
        kept, aliased = np.hsplit(self._matrix(self._whole[0], setting, nudge, columns), [width])
        sizes = np.abs(self._matrix(self._whole[0], {}, None, self.coding.aliased)).max(axis=0)
        return bool((np.abs(aliased - kept @ self._aliases) <= 1e-8 * (1 + sizes)).all())

    @cached_property
    def _aliases(self) -> Floats:
        rows = np.arange(len(self.weights))
        aliased = self._matrix(rows, {}, None, self.coding.aliased)
        return np.asarray(np.linalg.lstsq(self._matrix(rows, {}), aliased)[0], np.float64)

    def _matrix(
        self,
        rows: Ints,
        setting: Setting,
        nudge: Setting | None = None,
        columns: tuple[Column, ...] = (),
    ) -> Floats:
        inputs = {key: values[rows] for key, values in self.inputs.items()}
        inputs |= {key: np.full(len(rows), value) for key, value in setting.items()}
        moved = inputs | {key: inputs[key] + step for key, step in (nudge or {}).items()}
        with np.errstate(all="ignore"):
            parts = self.coding.parts(moved)
        for at, values in parts.items():
            if not np.isfinite(values).all():  # as when a root is nudged below 0
                parts[at] = np.where(np.isfinite(values), values, self.coding.parts(inputs)[at])
        return multiplied(parts, columns or self.coding.fixed, len(rows))

    def _mean(self, state: State, linear: Floats, weights: Floats) -> State:
        found = self.model.likelihood_at(state).expectations(linear)
        return {name: values @ weights for name, values in found.items()}

    def _tangents(
        self, matrix: Floats, offset: Floats, weights: Floats
    ) -> dict[str, tuple[float, Floats]]:
        """Each mean outcome of these rows at the posterior mean, and its gradient in β there."""
        state = {name: values.mean(keepdims=True) for name, values in self.state.items()}
        linear = matrix @ self._centre + offset + np.array([[-_LINK_STEP], [_LINK_STEP]])
        return {
            name: (weights @ (low + high) / 2, weights * (high - low) / (2 * _LINK_STEP) @ matrix)
            for name, (low, high) in self.model.likelihood_at(state).expectations(linear).items()
        }

    def at(self, setting: Setting, nudge: Setting | None = None) -> Average:
        """With these inputs set in every row, and `nudge` added to others."""
        rows, weights = self._whole
        whole = self._matrix(rows, setting, nudge)
        linear = self.coefficients @ (weights @ whole) + weights @ self.offset[rows]
        if self.is_linear:
            return Average({"theta": linear}, linear)
        few, shares = self._sample
        matrix = self._matrix(few, setting, nudge)
        parts = [
            self._mean(
                part_of(self.state, k), self.coefficients[k] @ matrix.T + self.offset[few], shares
            )
            for k in blocks(len(linear), len(few))
        ]
        found = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if len(few) < len(rows):
            exact = self._tangents(whole, self.offset[rows], weights)
            rough = self._tangents(matrix, self.offset[few], shares)
            moves = self.coefficients - self._centre
            for name, values in found.items():
                (level, gradient), (own_level, own_gradient) = exact[name], rough[name]
                if name == "theta" and self.model.likelihood.support == "real":
                    values += level - own_level + moves @ (gradient - own_gradient)
                elif min(level, own_level) > 0:  # on the log scale, so that it stays positive
                    error = moves @ (gradient / level - own_gradient / own_level)
                    values *= level / own_level * np.exp(error)
        return Average(found, linear)

    def slopes(self, name: str, setting: Setting) -> State:
        """The derivative of each mean outcome as this number rises in every row, if estimable."""
        x = self.inputs[name]
        # In proportion near 0, so that a logarithm or a root stays defined.
        step = _STEP * (min(x.std(), x[x > 0].min()) if x.min() >= 0 else x.std())
        if not self.is_estimable(setting, {name: x.std()}):
            return {}
        low, high = (self.at(setting, {name: own}).outcomes for own in (-step, step))
        return {key: (high[key] - low[key]) / (2 * step) for key in high}
