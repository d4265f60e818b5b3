"""Each group's predictive score and tail areas, given the other groups.

Dividing the posterior by a group's likelihood gives the posterior without it. Each group takes the
cheapest of three routes that passes its own check: two small rules that agree, the whole rule, or
a new integration of the other groups' data.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logsumexp, ndtri

from partialpool import engines
from partialpool.arrays import Bools, Floats, Ints, blocks
from partialpool.compare.estimators.choice import estimators_of
from partialpool.compare.estimators.protocol import Estimators, Prediction
from partialpool.compare.small_rules import affordable_degree, denser_rule, small_rule
from partialpool.engines.analytic.integration import Integration, integrate_posterior
from partialpool.engines.analytic.tails import require_proper
from partialpool.engines.protocol import Engine, log_density_of
from partialpool.errors import UserError
from partialpool.integrate import importance, quadrature
from partialpool.integrate.evaluation import in_blocks
from partialpool.integrate.modes import Mode, find_modes
from partialpool.results import Accuracy, Quadrature, Solution

REWEIGHTED, REFITTED, IMPROPER, NO_DATA = "reweighted", "refitted", "improper", "no data"
# If a formula's new fit would take too long: reweighted in spite of the check, or not scored.
ROUGH, TOO_LARGE = "rough", "too large"

_CHEAP = 3e7  # terms: up to here the whole rule is used at once
_MANY_GROUPS = 1000  # from here most groups hardly move the posterior, so tiny rules are tried
_CHUNK = 2_000_000  # nodes × groups held at once
_PROBIT_GAP = 0.02  # allowed between the rough rule and the fine one
_SCORE_GAP = {"quadrature": 0.003, "importance sampling": 0.02}  # random nodes are no better
_SMALL_OVERLAP = 0.3  # the effective share of a small rule's weight that must survive
_BUNCHING = 2.5  # how many times fewer nodes may carry the weight than before
_ENOUGH_DRAWS = 1500  # effective random nodes
_EDGE_MASS = 1e-3
_COPIES = 8
_REFIT_ERROR = 2e-3  # of the coarser lattice, in posterior sds


@dataclass(frozen=True)
class Scores:
    log_score: Floats  # by group
    below: Floats  # (groups, tested terms)
    route: list[str]


def tilted(rule: Quadrature, log_factors: Floats) -> tuple[Floats, Floats]:
    """For each column of factors, the log of their mean and the weights that they leave."""
    lost = ~np.isfinite(log_factors)  # far nodes may overflow
    log_weights = np.where(lost, -np.inf, np.log(rule.weights)[:, None] + log_factors)
    total = np.where(rule.weights @ lost < 1e-6, logsumexp(log_weights, axis=0), np.nan)
    return total, np.exp(log_weights - total)


def average(weights: Floats, below: Floats) -> Floats:
    mean = np.einsum("km,kmt->mt", weights, np.nan_to_num(below)).clip(0, 1)
    return np.asarray(
        np.where(np.einsum("km,kmt->mt", weights, np.isnan(below)) < 1e-3, mean, np.nan)
    )


def resolves(rule: Quadrature, accuracy: Accuracy, weights: Floats) -> Bools:
    """Whether each column of weights stays clear of the rule's edge and is still spread out."""
    order = rule.weights.argsort()
    random = accuracy.method != "quadrature"
    outer = order[rule.weights[order].cumsum() <= (0 if random else 3 * accuracy.edge_mass + 1e-13)]
    needed = 1 / (rule.weights @ rule.weights) / _BUNCHING
    spread_out = 1 / (weights**2).sum(axis=0) >= (min(needed, _ENOUGH_DRAWS) if random else needed)
    return np.asarray(spread_out & (weights[outer].sum(axis=0) < _EDGE_MASS))


def log_mass(integration: Integration, mode: Mode) -> float:
    if isinstance(integration, quadrature.RefinedLattice):
        return integration.fine.log_mass
    volume = np.linalg.slogdet(mode.covariance)[1] / 2
    return float(logsumexp(integration.log_weights, b=1 / integration.log_weights.size) + volume)


class Scorer:
    def __init__(self, engine: Engine, solution: Solution, rng: np.random.Generator) -> None:
        self.engine, self.solution, self.rng = engine, solution, rng
        self.estimators = estimators = estimators_of(engine)
        count = len(estimators.has_data)
        self.log_score = np.full(count, np.nan)
        self.below = np.full((count, len(estimators.tested)), np.nan)
        self.degree = affordable_degree(len(engine.coordinates))

    def is_cheap(self, rule: Quadrature, groups: int) -> bool:
        return len(rule.weights) * groups * self.estimators.cost <= _CHEAP

    def by_small_rules(self, groups: Ints, degrees: list[tuple[int, int]]) -> Ints:
        """Score what a rough and a fine rule agree on, and return the other groups."""
        rules = [small_rule(self.solution.rule, *degree, self.rng) for degree in degrees]
        nodes, cut = np.vstack([rule.nodes for rule in rules]), len(rules[0].weights)
        agreed = np.empty(len(groups), dtype=bool)
        for block in blocks(len(groups), len(nodes), _CHUNK):
            both = self.estimators.predict(self.estimators, nodes, groups[block], tails=True)
            found = []
            for rule, part in zip(rules, (slice(cut), slice(cut, None)), strict=True):
                total, weights = tilted(rule, -both.log_score[part])
                found.append((-total, average(weights, both.below[part])))
            (rough_score, rough_below), (score, below) = found
            probits = ndtri(np.clip([rough_below, below], 1e-9, 1 - 1e-9))
            agreed[block] = (
                (np.abs(score - rough_score) < _SCORE_GAP[self.solution.accuracy.method])
                & ~(np.abs(probits[0] - probits[1]) > _PROBIT_GAP).any(axis=1)
                & (1 / rule.weights @ weights**2 < 1 / _SMALL_OVERLAP)
            )
            self.log_score[groups[block]], self.below[groups[block]] = score, below
        return groups[~agreed]

    def _tails(self, source: Estimators, rule: Quadrature, group: int) -> Floats:
        """`rule` stands for the posterior without the group."""
        if not self.is_cheap(rule, 10):
            rule = small_rule(rule, self.degree, self.degree + 2, self.rng)
        found = self.estimators.predict(source, rule.nodes, np.array([group]), tails=True)
        return np.asarray(average(rule.weights[:, None], found.below)[0])

    def by_whole_rule(self, groups: Ints) -> Ints:
        """Score the groups whose removal the solution's rule resolves, and return the others."""
        rule, resolved = self.solution.rule, np.empty(len(groups), dtype=bool)
        at_once = self.is_cheap(rule, 10) or self.is_cheap(rule, len(groups))
        for block in blocks(len(groups), len(rule.weights), _CHUNK):
            held = groups[block]
            found: Prediction = self.estimators.predict(self.estimators, rule.nodes, held, at_once)
            total, weights = tilted(rule, -found.log_score)
            resolved[block] = resolves(rule, self.solution.accuracy, weights)
            self.log_score[held], self.below[held] = -total, average(weights, found.below)
            for column in () if at_once else np.flatnonzero(resolved[block]):
                without = Quadrature(rule.nodes, weights[:, column])
                self.below[held[column]] = self._tails(self.estimators, without, held[column])
        return groups[~resolved]

    def by_refit(self, group: int) -> bool:
        """Whether the other groups give a proper posterior, under the same priors."""
        self.log_score[group] = self.below[group] = np.nan
        data, held = self.estimators.without(group), np.array([group])
        if data is None:
            return False
        frozen = {name: str(prior) for name, prior in self.engine.priors.items()}
        try:
            rest = engines.build(data, replace(self.engine.model, priors=frozen))
            require_proper(rest)
            integration, mode, _, _ = integrate_posterior(rest, self.rng, _REFIT_ERROR)
        except UserError:
            return False
        rule, source = integration.rule, estimators_of(rest)

        def log_likelihood(nodes: Floats) -> Floats:
            return self.estimators.predict(source, nodes, held, tails=False).log_score[:, 0]

        total, weights = tilted(rule, in_blocks(log_likelihood, rest.cost)(rule.nodes)[:, None])
        self.log_score[group], dense = total[0], rule
        # A group far larger than the others is predicted more sharply than the lattice is spaced.
        work = _COPIES * len(rule.weights) * (rest.cost + 10 * self.estimators.cost)
        if isinstance(integration, quadrature.RefinedLattice) and work <= _CHEAP:
            dense = denser_rule(log_density_of(rest), integration.fine, _COPIES)
        self.below[group] = self._tails(source, dense, group)
        if not resolves(rule, integration.accuracy(0, 0), weights)[0]:
            # An outlier is likely only far out in the others' posterior, so integrate there.
            joint = in_blocks(lambda x: rest.log_density(x) + log_likelihood(x), rest.cost)
            peaks = find_modes(joint, rest.coordinates)
            together: Integration = (
                quadrature.integrate(joint, peaks, wanted=_REFIT_ERROR)
                if isinstance(integration, quadrature.RefinedLattice)
                else importance.integrate(
                    joint, importance.propose(joint, peaks[0]), len(rule.weights), self.rng
                )
            )
            self.log_score[group] = log_mass(together, peaks[0]) - log_mass(integration, mode)
        return True


def score_groups(engine: Engine, solution: Solution, seed: int) -> Scores:
    scorer = Scorer(engine, solution, np.random.default_rng([seed, *b"held out"]))
    pending, degree = np.flatnonzero(scorer.estimators.has_data), scorer.degree
    route = [REWEIGHTED if present else NO_DATA for present in scorer.estimators.has_data]
    ladder = [[(degree, degree), (degree, degree + 2)]]
    if len(pending) >= _MANY_GROUPS:
        ladder.insert(0, [(1, 2), (min(degree, 2), 4)])
    with np.errstate(all="ignore"):
        for degrees in ladder:
            if not scorer.is_cheap(solution.rule, len(pending)):
                pending = scorer.by_small_rules(pending, degrees)
        for group in scorer.by_whole_rule(pending):
            route[group] = REFITTED if scorer.by_refit(int(group)) else IMPROPER
    return Scores(scorer.log_score, scorer.below, route)
