"""Formulas for any likelihood whose effects have no closed form.

At each node of the scales, expectation propagation gives a normal approximation (sites.py). The
coefficients and most factors' effects are drawn from it. Given those, the levels of the innermost
nested factor are independent, and each is integrated by a small random rule (inner_rule.py). A
draw's weight is then an unbiased estimate of the posterior density over that of its proposal, and
one point of each level's rule, chosen by its weight, completes it (Tran, Scharth, Pitt and Kohn
2014, "Importance sampling squared for Bayesian inference in latent variable models").
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import numpy as np
from scipy.special import gammaln, logit

from partialpool.arrays import Floats, Ints, Singles, blocks, distinct_rows, sum_by
from partialpool.engines.multilevel import inner_rule
from partialpool.engines.multilevel.core import Defaults, Multilevel, WeightedDraws
from partialpool.engines.multilevel.elimination import Elimination, solve_groups, times_root
from partialpool.engines.multilevel.layout import Moments
from partialpool.engines.multilevel.scales import Values
from partialpool.engines.multilevel.sites import LogLikelihood, Sites, by_curvature, sweep
from partialpool.engines.multilevel.visited import VisitedRows
from partialpool.engines.series import FEWEST_ROWS
from partialpool.integrate.adaptive import effective_share
from partialpool.integrate.evaluation import in_blocks
from partialpool.integrate.modes import Coordinate, Mode, climb
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import State
from partialpool.model.likelihoods.protocol import LatentLikelihood
from partialpool.model.nesting import largest_nest
from partialpool.model.priors.defaults import LINK_SCALE_PRIOR, LINK_SD

_DAMPING = 0.85  # all sites move at once, which can overshoot
_SMALL_COUNT = 30
_SMALL_COST = 20_000
_INNER_NOISE = 0.05  # the variance that the inner rules may add to a log weight
# A share of the draws has Student's tails in the outermost dimensions, which are the most skewed.
_HEAVY_SHARE, _HEAVY_DF, _HEAVY_DIMENSIONS = 0.2, 4, 40


def _arranged(data: Design, is_additive: bool) -> tuple[Design, Ints]:
    """Level after level of the innermost factor, and with equal rows summed if they can be. Also,
    where each of the data's rows went."""
    assert data.coding
    inner = data.factors[largest_nest(data.factors, list(map(len, data.coding.varying)))[0]]
    if not is_additive:
        order = np.argsort(inner.index, kind="stable")
        return data.take(order), order.argsort()
    columns: list[Floats | Ints] = [*(f.index for f in data.factors), *data.inputs.values()]
    first, kind = distinct_rows(
        inner.index, *columns, *([] if data.offset is None else [data.offset])
    )
    outcome, size = (sum_by(kind, values, len(first)) for values in (data.outcome, data.size))
    return replace(data.take(first), outcome=outcome, size=size), kind


def _rough_gaps(data: Design) -> dict[str, float]:
    counts = np.bincount(data.outcome.astype(np.int64), minlength=len(data.categories)) + 0.5
    gaps = np.diff(logit(counts.cumsum()[:-1] / counts.sum()))
    return {f"the gap below cut[{k}]": float(gap) for k, gap in enumerate(gaps, 2)}


def _with_heavy_tails(noise: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Standard normals, some rescaled, and the log of their density over the normal's."""
    shape, size, df = noise.shape[:-1], noise.shape[-1], _HEAVY_DF
    factors = np.where(rng.random(shape) < _HEAVY_SHARE, np.sqrt(df / rng.chisquare(df, shape)), 1)
    noise = noise * factors[..., None]
    squares = (noise**2).sum(axis=-1)
    student = gammaln((df + size) / 2) - gammaln(df / 2) - size / 2 * np.log(df / 2)
    student += squares / 2 - (df + size) / 2 * np.log1p(squares / df)
    return noise, np.logaddexp(np.log1p(-_HEAVY_SHARE), np.log(_HEAVY_SHARE) + student)


class LatentFormula(Multilevel):
    def __init__(self, data: Design, model: Model) -> None:
        likelihood = cast(LatentLikelihood, model.likelihood)
        rows, self.row_of = _arranged(data, likelihood.is_additive)
        self.rows = rows
        self.offset = np.zeros(rows.row_count) if rows.offset is None else rows.offset
        counts = rows.size if likelihood.has_trials else rows.outcome
        is_whole = likelihood.is_count or bool(data.categories)
        self._has_small_counts = is_whole and bool(counts.max() <= _SMALL_COUNT)
        level = likelihood.rough_level(data.outcome, data.size)
        self.level = level - float(np.average(self.offset, weights=rows.size))
        own = likelihood.default_priors(data.outcome, data.size)
        rough = {name: float(np.exp(prior.arguments[0])) for name, prior in own.items()}
        rough |= _rough_gaps(data) if data.categories else {}
        defaults = Defaults(self.level, LINK_SD, LINK_SCALE_PRIOR.arguments[2], own, rough)
        super().__init__(data, model, rows, defaults)
        self.inner = self.layout.terms[self.layout.nest[0]]
        self.prior = self.prior_moments(np.array(list(rough.values())))
        self.cost += rows.row_count * (10 + len(self.layout.dense))
        # The fewer the levels, the further the scales range, and the more the sites must move.
        self.sweeps = 4 if self.cost < _SMALL_COST else 2 if self.cost < 5_000_000 else 1

    @cached_property
    def visited(self) -> VisitedRows:
        rows = VisitedRows(self.layout, self.rows.outcome, self.rows.size, self.offset)
        likelihood = cast(LatentLikelihood, self.model.likelihood)
        if len(rows.size) < max(FEWEST_ROWS, 20 * self.inner.levels) or not rows.may_sum(
            likelihood
        ):
            return rows
        # Large groups make Newton's sites nearly exact, so the scales can be found with those held.
        node = np.zeros(len(self.coordinates))
        with np.errstate(all="ignore"):
            sites, vector = self._newton(rows, node)
            held = partial(self._density_given, rows.moments(sites))
            node = climb(in_blocks(held, self.layout.size), node, precision=3).position
            sites, vector = self._newton(rows, node, vector)
            return rows.fewer(likelihood, vector, sites)

    @property
    def density_cost(self) -> int:
        saved = self.rows.row_count - self.terms_of_a_draw
        return self.cost - saved * (10 + len(self.layout.dense))

    @property
    def terms_of_a_draw(self) -> int:
        summed = self.visited.summed
        return len(self.visited.size) + (summed.series.cost if summed else 0)

    def _scale_coordinate(self, data: Design) -> Coordinate:
        return Coordinate("", far=4, is_scale=True)

    def likelihood_at(self, values: Values, each: int = 1) -> LatentLikelihood:
        own = values.own.repeat(each, axis=0)
        state = dict(zip(self.scales.own, own.T, strict=True))
        state |= dict(zip(self.locations.cuts, self.locations.offsets(own).T, strict=False))
        return cast(LatentLikelihood, self.model.likelihood_at(state))

    def log_likelihood(self, values: Values, each: int = 1) -> LogLikelihood:
        bound = self.likelihood_at(values, each)
        of_rows = partial(bound.log_likelihood, self.rows.outcome, self.rows.size)
        return of_rows if self.rows.offset is None else lambda linear: of_rows(linear + self.offset)

    def _quick_log_likelihood(self, values: Values, each: int = 1) -> LogLikelihood:
        """Of the visited rows. In single precision, if the counts are so small that a row errs by
        under 1e-5."""
        bound, rows = self.likelihood_at(values, each), self.visited
        precision = np.float32 if self._has_small_counts else np.float64
        return lambda linear: bound.log_likelihood(
            rows.outcome, rows.size, np.add(linear, rows.offset, dtype=precision)
        )

    def _eliminate(self, values: Values, moments: Moments) -> Elimination:
        return Elimination(self.layout, moments, values.roots, np.ones(len(values.own)), self.prior)

    def _density_given(self, moments: Moments, nodes: Floats) -> Floats:
        values = self.scales.at(nodes)
        return values.log_prior + self._eliminate(values, moments).log_integral(0)

    def _log_location_prior(self, values: Values, coefficients: Floats) -> Floats:
        """Of the layout's coefficients, with shape (K, draws, columns)."""
        (rows, targets), locations = self.prior_rows, self.locations
        published = coefficients @ (locations.of_columns @ self.rotation).T
        published += locations.offsets(values.own)[:, None]
        return np.asarray(-((published @ rows.T - targets) ** 2).sum(axis=2) / 2)

    def _propagate(self, values: Values, sites: Sites, sweeps: int) -> tuple[Sites, Floats]:
        """The sites after these sweeps, and the log likelihood of the scales that they imply."""
        log_likelihood, layout = self._quick_log_likelihood(values), self.visited.layout
        for _ in range(sweeps):
            elimination = self._eliminate(values, self.visited.moments(sites))
            mean, probes = elimination.probes()
            parts = blocks(probes.shape[1], len(probes) * len(layout.fixed))
            moves = (layout.linear(probes[:, part]) for part in parts)
            variance = np.asarray(sum(np.einsum("ksn,ksn->kn", own, own) for own in moves))
            sites, gains = sweep(log_likelihood, sites, layout.linear(mean), variance, _DAMPING)
        # `prior` holds at rough cut points, so the prior at these takes its place.
        centre = np.pad(mean[:, layout.effect_count :], ((0, 0), (0, 1)), constant_values=-1)
        gain = gains.sum(axis=1) + self._log_location_prior(values, centre[:, None, :-1])[:, 0]
        gain += (centre @ self.prior * centre).sum(axis=1) / 2
        return sites, elimination.log_integral(0) + gain

    def _newton(
        self, rows: VisitedRows, node: Floats, start: Floats | None = None
    ) -> tuple[Sites, Floats]:
        """The sites and the vector at the peak of the effects, given these scales."""
        values, layout = self.scales.at(node[None]), rows.layout
        of_rows = partial(self.likelihood_at(values).log_likelihood, rows.outcome, rows.size)
        linear = np.full((1, len(rows.size)), self.level if start is None else layout.linear(start))
        for _ in range(60):
            sites = by_curvature(lambda at: of_rows(at + rows.offset), linear)
            normal = self._eliminate(values, rows.moments(sites))
            mean = normal.draw(np.zeros((1, 1, layout.size)))[0][0]
            step = layout.linear(mean) - linear
            linear += step / max(1, np.abs(step).max() / 2)
            if not np.abs(step).max() > 0.01:
                break
        return sites, mean[0]

    def _settled_sites(self, node: Floats) -> Sites:
        sites = self._newton(self.visited, node)[0]
        return self._propagate(self.scales.at(node[None]), sites, 6)[0]

    def _density_from(self, sites: Sites, nodes: Floats) -> Floats:
        values = self.scales.at(nodes)
        return values.log_prior + self._propagate(values, sites, self.sweeps + 1)[1]

    @cached_property
    def _reference(self) -> tuple[Mode, Sites]:
        """Sites serve only near the scales that they were made at, so the two are found in turn."""
        node = np.zeros(len(self.coordinates))
        with np.errstate(all="ignore"):
            for _ in range(12):
                density = in_blocks(
                    partial(self._density_from, self._settled_sites(node)), self.density_cost
                )
                mode = climb(density, node, node[:, None] + [-1, 1], precision=3)
                node, moved = mode.position, np.abs(mode.position - node).max()
                if moved < 0.3:
                    break
            return mode, self._settled_sites(node)

    @cached_property
    def modes(self) -> list[Mode]:
        return [self._reference[0]]

    def sites(self) -> tuple[Floats, Floats]:
        found = self.visited.with_summed_sites(self._reference[1])
        return found.weights[0], found.shifts[0]

    def log_density(self, nodes: Floats) -> Floats:
        return self._density_from(self._reference[1], nodes)

    def _approximation(self, values: Values, sweeps: int) -> Elimination:
        sites = self._reference[1]
        sites = self._propagate(values, sites, sweeps)[0] if sweeps else sites
        return self._eliminate(values, self.visited.moments(sites))

    def approximation(self, values: Values) -> Elimination:
        return self._approximation(values, self.sweeps)

    def _inner_terms(
        self,
        rule: inner_rule.InnerRule,
        values: Values,
        normal: Elimination,
        vectors: tuple[Floats, Floats],
        shifts: Singles,
    ) -> tuple[Floats, Floats]:
        """By point, node, draw and level: the log integrand, and the point's log density."""
        at, rows, each = self.layout.nest[0], normal.nest[0], shifts.shape[1]
        visited, members = self.visited, self.visited.members
        flat = vectors[0].reshape(-1, self.layout.size)
        linear = visited.layout.linear(flat)
        centre = vectors[1][..., self.layout.span(at)].reshape(shifts.shape)
        log_likelihood = self._quick_log_likelihood(values, each)
        volume = sum(np.log(row[:, None, a]) for a, row in enumerate(rows))
        integrands, densities, moves = [], [], []
        for number in range(rule.count):
            standard, density = rule.point(number, shifts)
            move = solve_groups(rows, standard)
            effects, moved = times_root(values.roots[at], move), linear
            moves.append(effects[:, :, 0].reshape(len(flat), -1))
            for a, column in enumerate(visited.inner.columns.T):
                moved = moved + members.spread(effects[:, :, a].reshape(len(flat), -1)) * column
            of_rows = members.total(log_likelihood(moved)).reshape(density.shape)
            integrands.append(of_rows - ((centre + move) ** 2).sum(axis=2) / 2)
            densities.append(density + volume)
        found = np.array(integrands)
        if visited.summed:
            series, coefficients = visited.summed.series, flat[:, self.layout.effect_count :]
            levels = (visited.levels(flat)[:, None] + np.stack(moves, axis=1))[..., series.groups]
            own = series.of_groups(coefficients, levels)
            own[..., 0] += series.of_all(coefficients)[:, None]  # any level may carry it
            found[..., series.groups] += own.swapaxes(0, 1).reshape(*found.shape[:3], -1)
        return found, np.array(densities)

    @cached_property
    def rule(self) -> inner_rule.InnerRule:
        """The smallest that is precise enough, where the sds are somewhat above their mode."""
        mode, rng = self.modes[0], np.random.default_rng(0)
        is_sd = np.arange(len(mode.position)) < len(self.scales.sds)
        values = self.scales.at(
            (mode.position + is_sd * np.sqrt(np.diag(mode.covariance)).clip(0, 1))[None]
        )
        normal, each = self.approximation(values), int(np.clip(2000 // self.inner.levels, 4, 50))
        vectors = normal.draw(np.zeros((1, each, self.layout.size)))
        shifts = rng.random((1, each, self.inner.width, self.inner.levels), np.float32)

        def noise(rule: inner_rule.InnerRule) -> float:
            ratios = np.subtract(*self._inner_terms(rule, values, normal, vectors, shifts))
            return float(np.logaddexp.reduce(ratios[:, 0], axis=0).var(axis=0, ddof=1).sum())

        for rules in inner_rule.candidates(self.inner.width):
            noises = list(map(noise, rules))
            # More dimensions make precision dearer than further draws are.
            if min(noises) < _INNER_NOISE * self.inner.width:
                break
        return rules[int(np.argmin(noises))]

    @cached_property
    def _sweeps_for_draws(self) -> int:
        """None, if the mode's sites give about as even weights with the sds far to either side."""
        if self.cost < _SMALL_COST:
            return self.sweeps
        mode = self.modes[0]
        nodes = mode.position + np.outer([-2, 2], np.sqrt(np.diag(mode.covariance)).clip(0, 1))

        def share(node: Floats, sweeps: int) -> float:
            found = self._draws(node[None], 48, np.random.default_rng(0), sweeps)
            return effective_share(found.log_weights)

        is_steady = all(share(node, 0) > 0.8 * share(node, self.sweeps) for node in nodes)
        return 0 if is_steady else self.sweeps

    def weighted_draws(self, nodes: Floats, each: int, rng: np.random.Generator) -> WeightedDraws:
        return self._draws(nodes, each, rng, self._sweeps_for_draws)

    def _draws(
        self, nodes: Floats, each: int, rng: np.random.Generator, sweeps: int
    ) -> WeightedDraws:
        values, layout, rule = self.scales.at(nodes), self.layout, self.rule
        normal, at = self._approximation(values, sweeps), layout.nest[0]
        noise, span = rng.standard_normal((len(nodes), each, layout.size)), layout.span(at)
        noise[..., span] = 0
        outermost = [*(layout.places(t).ravel() for t in layout.nest[1:]), layout.dense]
        heavy = np.concatenate(outermost)[-_HEAVY_DIMENSIONS:]
        noise[..., heavy], of_tails = _with_heavy_tails(noise[..., heavy], rng)
        effects, spherical = normal.draw(noise)
        shifts = rng.random((len(nodes), each, self.inner.width, self.inner.levels), np.float32)
        integrands, densities = self._inner_terms(
            rule, values, normal, (effects, spherical), shifts
        )
        ratios = integrands - densities
        highest = ratios.max(axis=0)
        totals = np.exp(ratios - highest).cumsum(axis=0)
        chosen = (totals < totals[-1] * rng.random(highest.shape)).sum(axis=0)
        move = solve_groups(normal.nest[0], rule.point(chosen[:, :, None], shifts)[0])
        effects[..., span] += times_root(values.roots[at], move).reshape(len(nodes), each, -1)

        spherical[..., span] = 0
        of_rest = self._log_location_prior(values, effects[..., layout.effect_count :])
        of_rest += (
            values.log_prior[:, None] - (spherical[..., : layout.effect_count] ** 2).sum(axis=2) / 2
        )
        inner_pivots = sum(np.log(row[:, a]).sum(axis=1) for a, row in enumerate(normal.nest[0]))
        proposal = (
            of_tails - (noise**2).sum(axis=2) / 2 + (normal.log_pivots - inner_pivots)[:, None]
        )
        log_weights = of_rest - proposal + (highest + np.log(totals[-1] / rule.count)).sum(axis=2)
        joint = of_rest + np.take_along_axis(integrands, chosen[None], 0)[0].sum(axis=2)
        joint -= self.log_root_determinants(values)[:, None]
        return WeightedDraws(
            self.state_of(values, effects), log_weights.ravel(), (joint - log_weights).ravel()
        )

    def residual_variance(self, state: State) -> float | None:
        return cast(LatentLikelihood, self.model.likelihood).latent_variance


build = LatentFormula
