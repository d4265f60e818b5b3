"""A level's mean outcome on the whole data's mix, when the link is not the identity.

    theta = Σᵢ wᵢ mean(ηᵢ), with ηᵢ the linear predictor that row i would have in this level.

That predictor is shift + Σᵣ sᵣ fᵢᵣ, where the shift and the s belong to the level, and the
*features* f to the row. A sum over all rows for every level and draw would cost too much. So like
rows are put in clusters, and each is replaced by three Gauss-Hermite points with its mean and
variance. The error that this makes for a typical level is computed exactly, and taken off.

Which rows are alike is decided once. But other factors' effects can differ widely between draws,
and then each draw cuts every cluster into *slices* by its own first feature.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement

import numpy as np

from partialpool.arrays import Floats, Ints, blocks, distinct_rows, sum_by
from partialpool.engines.multilevel.estimands import FactorMix, Levels
from partialpool.engines.multilevel.layout import sums_by
from partialpool.engines.multilevel.locations import Locations
from partialpool.engines.multilevel.risk_bins import RiskBins
from partialpool.integrate.conditionals import LINKS
from partialpool.integrate.interpolating import interpolated
from partialpool.model.coding import Column, multiplied
from partialpool.model.draws import LATENT, Effects, State

_CLUSTERS, _SLICED_CELLS = 32, 96
_MERGED_FROM = 2000  # distinct rows
_NARROW = 0.5  # an sd of effects, up to which three points follow a cluster's shape
_SLICED_RANGE = 4.4  # in those sds; the outermost slices also hold all beyond it
_POINTS, _WEIGHTS = np.array([-1, 0, 1]) * 3**0.5, np.array([1, 4, 1]) / 6
_INSIDE = {
    "probability": (1e-300, 1 - 1e-16),
    "positive": (1e-300, 1e300),
    "real": (-np.inf, np.inf),
}


def _cluster(points: Floats, weights: Floats, count: int) -> Ints:
    """Split the cluster with the most spread at its mean, along its widest axis, repeatedly."""

    def widest(rows: Ints) -> tuple[float, Ints, Floats]:
        deviations = points[rows] - np.average(points[rows], axis=0, weights=weights[rows])
        squares = weights[rows] @ deviations**2
        return float(squares.max()), rows, deviations[:, squares.argmax()]

    clusters = [widest(np.arange(len(weights)))]
    while len(clusters) < count and clusters[-1][0] > 1e-18:
        _, rows, along = clusters.pop()
        clusters += [widest(rows[along > 0]), widest(rows[along <= 0])]
        clusters.sort(key=lambda cluster: cluster[0])
    found = np.empty(len(weights), np.int64)
    for number, (_, rows, _) in enumerate(clusters):
        found[rows] = number
    return found


@dataclass(frozen=True)
class Summary:
    """Of the features, for each draw."""

    weights: Floats  # (draws, cells). A cell is a slice of a cluster, or a row.
    means: Floats  # (draws, features, cells)
    covariances: Floats | None  # (draws, features, features, cells); None if each is one row
    errors: Effects  # on the link scale of each quantity, for a typical level


class OutcomeMeans:
    def __init__(
        self,
        mix: FactorMix,
        locations: Locations,
        rough: State,
        variances: list[Floats],
        supports: dict[str, str],
    ) -> None:
        """`rough` is one draw, which only decides which rows are alike. `variances` are those that
        each factor adds to a row in it."""
        self.mix, self.locations, self.supports = mix, locations, supports
        data, coding, self.factors = mix.data, mix.coding, mix.others + mix.inside
        used = {
            k
            for at, v in enumerate(coding.variables)
            if at not in mix.trait_variables
            for k in v.keys
        }
        offset = np.zeros(data.row_count) if data.offset is None else data.offset
        informed = np.flatnonzero(mix.weights > 0)
        columns: list[Floats | Ints] = [
            offset,
            *(data.inputs[key] for key in sorted(used)),
            *(data.factors[at].index for at in self.factors),
        ]
        first, kind = distinct_rows(*(column[informed] for column in columns))
        rows, self.row_weights = informed[first], sum_by(kind, mix.weights[informed], len(first))
        self.indices = {at: data.factors[at].index[rows] for at in self.factors}
        self.parts = mix.mix_parts({key: values[rows] for key, values in data.inputs.items()})
        of_level = [c for c in coding.fixed if self._has_trait(c)]
        of_level += [column for at in mix.holders for column in coding.varying[at]]
        self.shapes = [s for s in dict.fromkeys(map(self._mix_part, of_level)) if s.parts]
        self.with_traits = [
            c for at in self.factors for c in coding.varying[at] if self._has_trait(c)
        ]
        columns_of = partial(multiplied, self.parts, count=len(rows))
        is_shared = [not self._has_trait(column) for column in coding.fixed]
        self._design = np.column_stack([columns_of(coding.fixed) * is_shared, offset[rows]])
        self._shape_values = columns_of(self.shapes).T
        self._varying = {at: columns_of(coding.varying[at]).T for at in self.factors}
        self._bins = self._merge_rows(locations.by_column(rough)[0])
        self.spread = sum(float(variances[at][0]) for at in self.factors) ** 0.5
        self.cluster: Ints | None = None
        self.slices, self.cells = 1, len(self.row_weights)
        if self.cells > 3 * _CLUSTERS:
            features = self._features(locations.by_column(rough), rough[LATENT])[0].T
            spreads = features.std(axis=0).clip(1e-300)
            scales = np.append(1, 0.5 / spreads[1:])  # levels' slopes are seldom further apart
            if self.spread > _NARROW:
                self.slices = 16 if len(scales) == 1 else 4
            count = _CLUSTERS if self.slices == 1 else _SLICED_CELLS // self.slices
            self.cluster = _cluster(features * scales, self.row_weights, count)
            self.cells = (int(self.cluster.max()) + 1) * self.slices

    def _merge_rows(self, coefficients: Floats) -> RiskBins | None:
        """If the rows are many, differ only in the first feature, and merging halves them."""
        count, has_slopes = len(self._design), any((z != 1).any() for z in self._varying.values())
        if count < _MERGED_FROM or self.shapes or self.with_traits or has_slopes:
            return None
        levels, rough = list(self.indices.values()), np.append(coefficients, 1)
        bins = RiskBins(self._design, self.row_weights, levels, rough)
        if len(bins.rows) > count / 2:
            return None
        self.indices = {at: index[bins.rows] for at, index in self.indices.items()}
        self._varying = {at: z[:, bins.rows] for at, z in self._varying.items()}
        self.row_weights = bins.weights
        return bins

    def _has_trait(self, column: Column) -> bool:
        return any(at in self.mix.trait_variables for at in column.variables)

    def _mix_part(self, column: Column) -> Column:
        return Column("", tuple(part for part in column.parts if part[0] in self.parts))

    def _features(self, coefficients: Floats, raw: Floats) -> Floats:
        """(draws, features, rows). The first is all that is the same in every level."""
        mix, given = self.mix, np.column_stack([coefficients, np.ones(len(coefficients))])
        rest = self._bins.linear(given) if self._bins else given @ self._design.T
        found = [rest, *self._shape_values]
        for at in self.factors:
            for column, places, z in zip(
                mix.coding.varying[at],
                mix.places(at, self.indices[at]),
                self._varying[at],
                strict=True,
            ):
                effects = raw[:, places].astype(np.float64)
                if at in mix.inside:
                    effects -= (effects @ self.row_weights)[:, None]
                if self._has_trait(column):
                    found.append(effects * z)
                else:
                    rest += effects * z
        return np.stack(np.broadcast_arrays(*found), axis=1)

    def _loadings(self, coefficients: Floats, levels: Levels) -> Floats:
        """(draws, levels, 1 + features): the shift, and then the s."""
        coding, traits = self.mix.coding, partial(multiplied, levels.traits, count=levels.count)
        found = np.zeros(
            (len(coefficients), levels.count, 2 + len(self.shapes) + len(self.with_traits))
        )
        found[..., 1], found[..., 2 + len(self.shapes) :] = 1, traits(self.with_traits)
        pieces = [
            (c, values[:, None])
            for c, values in zip(coding.fixed, coefficients.T, strict=True)
            if self._has_trait(c)
        ]
        for at, effects in levels.effects.items():
            pieces += zip(coding.varying[at], effects.transpose(1, 0, 2), strict=True)
        for column, values in pieces:
            shape = self._mix_part(column)
            found[..., 2 + self.shapes.index(shape) if shape.parts else 0] += (
                values * traits([column]).T
            )
        return found

    def _sums(
        self,
        state: State,
        loadings: Floats,
        means: Floats,
        covariances: Floats | None,
        weights: Floats,
    ) -> Effects:
        """Each quantity on its own link scale, with shape (draws, levels)."""
        linear = loadings[..., :1] + loadings[..., 1:] @ means
        if covariances is not None:
            pairs = loadings[..., 1:, None] * loadings[..., None, 1:]
            variances = pairs.reshape(*linear.shape[:2], -1) @ covariances.reshape(
                len(linear), -1, self.cells
            )
            linear = (
                linear[..., None, :] + np.sqrt(variances.clip(0))[..., None, :] * _POINTS[:, None]
            )
            weights = (_WEIGHTS[:, None] * weights[:, None]).reshape(len(weights), -1)
        known = state if self.mix.data.se is None else {}  # then sigma is no noise of a measurement
        found = self.mix.model.likelihood_at(known).expectations(linear.reshape(len(linear), -1))
        return {
            name: LINKS[support][0](
                np.matvec(found[name].reshape(len(linear), -1, weights.shape[1]), weights).clip(
                    *_INSIDE[support]
                )
            )
            for name, support in self.supports.items()
        }

    def _by_cell(self, features: Floats, cluster: Ints) -> tuple[Floats, Floats, Floats]:
        """The weights, means and covariances of a `Summary`."""
        weights, cell = self.row_weights, np.broadcast_to(cluster, features[:, 0].shape)
        if self.slices > 1:
            count = self.cells // self.slices
            centres = sums_by(cluster, features[:, 0] * weights, count)
            centres /= sum_by(cluster, weights, count)
            place = (features[:, 0] - centres[:, cluster]) / (self.spread * _SLICED_RANGE) + 0.5
            place = np.nan_to_num(place * self.slices).clip(0, self.slices - 1)
            cell = cluster * self.slices + place.astype(np.int64)
        totals = sums_by(cell, np.broadcast_to(weights, cell.shape), self.cells)

        def mean(values: Floats) -> Floats:
            return sums_by(cell, values * weights, self.cells) / totals.clip(1e-300)

        means = np.stack([mean(own) for own in features.transpose(1, 0, 2)], axis=1)
        left = (features - np.take_along_axis(means, cell[:, None], axis=2)).transpose(1, 0, 2)
        covariances = np.empty((len(means), len(left), len(left), self.cells))
        for a, b in combinations_with_replacement(range(len(left)), 2):
            covariances[:, a, b] = covariances[:, b, a] = mean(left[a] * left[b])
        return totals, means, covariances

    def summarise(self, state: State) -> Summary:
        coefficients, raw = self.locations.by_column(state), state[LATENT]
        of_rows = np.broadcast_to(self.row_weights, (len(raw), len(self.row_weights)))
        if self.cluster is None:
            return Summary(of_rows, self._features(coefficients, raw), None, {})
        typical, parts = self.mix.typical, []
        average = Levels(
            1, {at: own.mean(axis=0, keepdims=True) for at, own in typical.traits.items()}, {}
        )
        for block in blocks(len(raw), len(self.cluster) * (1 + len(self.shapes))):
            own = {name: values[block] for name, values in state.items()}
            features = self._features(coefficients[block], raw[block])
            loadings = self._loadings(coefficients[block], average)
            exact = self._sums(own, loadings, features, None, of_rows[block])
            weights, means, covariances = self._by_cell(features, self.cluster)
            rough = self._sums(own, loadings, means, covariances, weights)
            errors = np.hstack([rough[name] - exact[name] for name in exact])
            parts.append((weights, means, covariances, errors))
        weights, means, covariances, errors = map(np.concatenate, zip(*parts, strict=True))
        by_name = dict(zip(self.supports, errors.T[..., None], strict=True))
        return Summary(weights, means, covariances, by_name)

    def _on_link_scale(
        self, state: State, summary: Summary, block: slice, loadings: Floats
    ) -> Effects:
        own = {name: values[block] for name, values in state.items()}
        covariances = None if summary.covariances is None else summary.covariances[block]
        sums = partial(
            self._sums,
            own,
            means=summary.means[block],
            covariances=covariances,
            weights=summary.weights[block],
        )
        if loadings.shape[2] > 2 or len(self.supports) > 1 or self.cells < 8:
            return sums(loadings)
        # Levels differ only in their shift, so one curve serves them all.
        (name,) = self.supports

        def curve(shifts: Floats) -> Floats:
            return sums(np.stack([shifts, np.ones_like(shifts)], axis=2))[name]

        if self.supports[name] == "positive":  # under a log link, a shift scales all rows alike
            return {name: loadings[..., 0] + curve(np.zeros((len(loadings), 1)))}
        return {name: interpolated(curve, loadings[..., 0], 5)}

    def of(self, state: State, summary: Summary, levels: Levels) -> Effects:
        coefficients = self.locations.by_column(state)
        found = {name: np.empty((len(coefficients), levels.count)) for name in self.supports}
        for block in blocks(len(coefficients), levels.count * self.cells):
            part = Levels(
                levels.count, levels.traits, {at: e[block] for at, e in levels.effects.items()}
            )
            loadings = self._loadings(coefficients[block], part)
            for name, values in self._on_link_scale(state, summary, block, loadings).items():
                found[name][block] = values
        return {
            name: LINKS[support][1](found[name] - summary.errors.get(name, 0))
            for name, support in self.supports.items()
        }
