"""A formula's held-out scores, averaged over the scales' posterior without each group.

Dividing the posterior by a group's predictive density gives that posterior. Where the weights so
made are too uneven, the other rows are fitted anew.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from partialpool.arrays import Floats, Ints, blocks, sum_by
from partialpool.compare.formulas.left_out import LeftOut, Predicted, row_constants
from partialpool.compare.formulas.rules import affordable_rule
from partialpool.compare.formulas.variants import Variant, with_roots
from partialpool.compare.predictive import (
    IMPROPER,
    NO_DATA,
    REFITTED,
    REWEIGHTED,
    ROUGH,
    TOO_LARGE,
    Scores,
    average,
    log_mass,
    resolves,
    tilted,
)
from partialpool.engines.analytic.tails import probe_tails, require_falling
from partialpool.engines.multilevel.scales import Values
from partialpool.errors import UserError
from partialpool.integrate import importance
from partialpool.integrate.evaluation import LogDensity, in_blocks
from partialpool.integrate.modes import Mode, climb
from partialpool.results import Accuracy, Quadrature

# In units of an engine's `cost`: for the nodes that are reweighted, and for all new fits together.
_WORK, _REFIT_WORK = 5e7, 2e8
_NODES = 700  # about as many as a sampled integral takes, with its search for the mode
_MOST_NODES = 3000
_ERROR = 0.02  # of that integral, in posterior sds
_TAIL_NODES = 4096
_STRONG_PULL = 1.0


@dataclass(frozen=True)
class Integral:
    rule: Quadrature
    log_mass: float
    evaluations: int


class ScalesPosterior:
    """Of a variant, which may lack one factor and so that factor's coordinates."""

    def __init__(
        self, variant: Variant, centre: Floats, rng: np.random.Generator, without: int | None = None
    ) -> None:
        self.variant, self.centre, self.rng = variant, centre, rng
        self.held = {} if without is None else {without: np.zeros(1)}
        blocks = (block for block in variant.engine.scales.blocks if block.term == without)
        dropped = {name for block in blocks for name in block.sds + block.correlations}
        self.is_free = np.array([c.parameter not in dropped for c in variant.engine.coordinates])
        self.coordinates = tuple(
            c for c in variant.engine.coordinates if c.parameter not in dropped
        )
        self._whole: dict[bool, Integral] = {}

    def values(self, nodes: Floats) -> Values:
        whole = np.tile(self.centre, (len(nodes), 1))
        whole[:, self.is_free] = nodes
        return with_roots(self.variant.engine.scales.at(whole), self.held)

    def _density(self, variant: Variant) -> LogDensity:
        def density(nodes: Floats) -> Floats:
            values = self.values(nodes)
            return values.log_prior + variant.fit(values).log_marginal

        return in_blocks(density, variant.engine.cost)

    def integrate(self, variant: Variant, is_sampled: bool) -> Integral:
        """By importance sampling or else, far more cheaply, as if the posterior were normal."""
        density, start = self._density(variant), self.centre[self.is_free]
        if not len(start):
            return Integral(Quadrature(start[None], np.ones(1)), float(density(start[None])[0]), 1)
        mode, size = climb(density, start), len(start)
        if not all(prior.proper for prior in variant.engine.priors.values()):
            # With no peak the climb runs off, so the rays start from the whole data's centre.
            origin = Mode(start, float(density(start[None])[0]), mode.covariance)
            require_falling(variant.engine, probe_tails(density, self.coordinates, origin))
        if is_sampled:
            proposal = importance.propose(density, mode)
            sample = importance.integrate(density, proposal, 1024, self.rng, _ERROR)
            return Integral(sample.rule, log_mass(sample, mode), sample.log_weights.size + 200)
        steps = np.linalg.cholesky(size * mode.covariance).T
        rule = Quadrature(mode.position + np.vstack([steps, -steps]), np.full(2 * size, 0.5 / size))
        volume = float(np.linalg.slogdet(mode.covariance)[1]) / 2
        return Integral(rule, mode.height + volume, 10 * (size + 1) ** 2)

    def can_sample(self, fits: int) -> bool:
        return fits * _NODES * self.variant.cost < _REFIT_WORK / 2

    def whole(self, is_sampled: bool) -> Integral:
        if is_sampled not in self._whole:
            self._whole[is_sampled] = self.integrate(self.variant, is_sampled)
        return self._whole[is_sampled]


class CrossValidation:
    def __init__(self, posterior: ScalesPosterior, left_out: LeftOut, effort: float = 1.0) -> None:
        self.posterior, self.left_out, self.effort = posterior, left_out, effort
        sizes = sum_by(left_out.index, posterior.variant.engine.data.size, 0)
        self.log_score = np.full(len(sizes), np.nan)
        self.below = np.full((len(sizes), left_out.tested), np.nan)
        self.route = np.where(sizes > 0, TOO_LARGE, NO_DATA).astype(object)
        self.urgency = np.where(sizes > 0, np.inf, 0)  # of a new fit; 0 if none is needed

    def _predict(self, nodes: Floats, groups: Ints) -> Predicted:
        parts = [
            self.left_out.predict(self.posterior.values(nodes[block]), groups)
            for block in blocks(len(nodes), int(self.left_out.cost), 3_000_000)
        ]
        return Predicted(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))

    def _reweight(self, rule: Quadrature, accuracy: Accuracy) -> None:
        groups = np.flatnonzero(self.urgency)
        fewer = affordable_rule(rule, self.effort * _WORK / self.left_out.cost, self.posterior.rng)
        if len(fewer.weights) < np.count_nonzero(rule.weights > 1e-12):
            accuracy = replace(accuracy, method="importance sampling")
        found = self._predict(fewer.nodes, groups)
        if not self.left_out.is_affordable:
            self.below[groups] = average(np.outer(fewer.weights, np.ones(len(groups))), found.below)
            return
        total, weights = tilted(fewer, -found.log_score)
        self.log_score[groups], self.below[groups] = -total, average(weights, found.below)
        pull = fewer.weights @ np.nan_to_num(found.pull)
        is_done = resolves(fewer, accuracy, weights) & (pull < _STRONG_PULL)
        # Flat priors can leave the other rows with nothing to say of a coefficient.
        is_lost = np.isnan(found.log_score).all(axis=0)
        self.route[groups] = np.select([is_lost, is_done], [IMPROPER, REWEIGHTED], ROUGH)
        bunching = np.nan_to_num(
            (weights**2).sum(axis=0) / (fewer.weights @ fewer.weights), nan=1e9
        )
        self.urgency[groups] = np.where(is_done | is_lost, 0, bunching + pull)

    def _refit(self, group: int, is_sampled: bool) -> float:
        """The work that it took."""
        posterior, kept = self.posterior, self.left_out.kept_without(group)
        if kept is None:
            return len(self.left_out.index)
        self.log_score[group], self.below[group], self.route[group] = np.nan, np.nan, IMPROPER
        with suppress(UserError):
            rest = posterior.integrate(replace(posterior.variant, kept=kept), is_sampled)
            self.log_score[group] = posterior.whole(is_sampled).log_mass - rest.log_mass
            self.route[group], work = REFITTED, float(rest.evaluations * posterior.variant.cost)
            if self.left_out.tested:
                most = min(_WORK / 4 / self.left_out.cost, _TAIL_NODES)
                rule = affordable_rule(rest.rule, most, posterior.rng)
                found = self._predict(rule.nodes, np.array([group]))
                self.below[group] = average(rule.weights[:, None], found.below)[0]
                work += self.left_out.is_affordable * len(rule.weights) * self.left_out.cost
            return work
        return _NODES * posterior.variant.cost

    def scores(self, rule: Quadrature, accuracy: Accuracy) -> Scores:
        """`rule` stands for the posterior of all the rows."""
        posterior, left = self.posterior, self.effort * _REFIT_WORK
        if not self.left_out.is_affordable:  # then new fits are the only source of scores
            left = max(left, self.effort * _MOST_NODES * posterior.variant.engine.cost)
        if self.left_out.is_affordable or self.left_out.tested:
            self._reweight(rule, accuracy)
        is_sampled = posterior.can_sample(np.isinf(self.urgency).sum().item() or 1)
        for group in np.argsort(-self.urgency, kind="stable")[: np.count_nonzero(self.urgency)]:
            if left < 10 * len(posterior.coordinates) ** 2 * posterior.variant.cost or left < 0:
                break
            left -= self._refit(int(group), is_sampled)
        values = posterior.values(posterior.centre[None, posterior.is_free])
        constants = row_constants(posterior.variant, values, self.left_out.index)
        return Scores(self.log_score + constants, self.below, self.route.tolist())
