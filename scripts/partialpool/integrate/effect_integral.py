"""The one-dimensional integral over each group's or region's normal effect.

It is the trapezoid rule on z = 3 sinh(t/3), placed at the effect's posterior mean and sd. Wide
posteriors get finer rules, since the likelihood bends within about one unit of the logit or log.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import sici

from partialpool.arrays import Bools, Floats, Ints, blocks

# Takes some nodes' numbers and effects of shape (nodes, points, regions).
LogLikelihood = Callable[[Ints, Floats], Floats]

UPSAMPLING = 4


@dataclass(frozen=True)
class InnerRule:
    step: float
    half: int  # points on each side of the centre

    @cached_property
    def z(self) -> Floats:
        return 3 * np.sinh(np.arange(-self.half, self.half + 1) * self.step / 3)

    @cached_property
    def log_weights(self) -> Floats:
        return np.log(self.step * np.hypot(1, self.z / 3))

    def place(self, z: Floats) -> Floats:
        """Where z falls in the upsampled table."""
        return np.asarray((3 * np.arcsinh(z / 3) / self.step + self.half) * UPSAMPLING)

    @cached_property
    def to_cumulative(self) -> Floats:
        """Turns the points' weights into the CDF at each place of the upsampled table."""
        places = np.arange(2 * self.half * UPSAMPLING + 1) / UPSAMPLING
        offsets = places - np.arange(2 * self.half + 1)[:, None]
        return np.asarray(0.5 + sici(np.pi * offsets)[0] / np.pi)


_RULES = [
    InnerRule(0.75, 6),
    InnerRule(0.6, 9),
    InnerRule(0.42, 15),
    InnerRule(0.22, 30),
    InnerRule(0.3, 100),
]
_WIDEST = np.array([0.3, 0.7, 1.4, 3.0])  # posterior sd that each rule but the last serves
_WIDE_GRID = InnerRule(0.4, 62)  # takes the last rule's place where all the points are kept
_REACH = 16  # in sds: an exponential tail has no mass left there


@dataclass(frozen=True)
class EffectPosterior:
    """For K nodes and R regions."""

    log_mass: Floats  # (K, R): the log marginal likelihood
    mean: Floats
    sd: Floats
    edge: Floats  # the rough mean, which is near where the likelihood cuts off a wide posterior


def log_normal(effects: Floats, tau: Floats) -> Floats:
    """The log density of normal(0, τ), with a τ for each node."""
    tau = tau[:, None, None]
    return np.asarray(-0.5 * (effects / tau) ** 2 - np.log(tau * np.sqrt(2 * np.pi)))


def _weigh(
    likelihood: LogLikelihood, nodes: Ints, tau: Floats, mean: Floats, sd: Floats, rule: InnerRule
) -> tuple[Floats, Floats, Floats]:
    """The points and their weights, both (nodes, points, R), and the log of the integral."""
    effects = mean[:, None] + sd[:, None] * rule.z[:, None]
    weights = likelihood(nodes, effects) + log_normal(effects, tau)
    weights += rule.log_weights[:, None]
    top = weights.max(axis=1)
    weights = np.exp(weights - top[:, None])
    total = weights.sum(axis=1)
    log_mass = top + np.log(total * sd)
    return effects, weights / total[:, None], log_mass


def _placed(
    rule: InnerRule, edge: Floats, mean: Floats, sd: Floats, bend: Floats | float
) -> tuple[Bools, Floats, Floats]:
    """Which posteriors are treated as wide, and the rule's centre and scale for each.

    A very wide posterior is the prior cut off by the likelihood's edge. The longest rules are
    dense near that edge, and reach far from it.
    """
    wide = (sd > _WIDEST[-1] * bend) & (rule in (_RULES[-1], _WIDE_GRID))
    scale = np.where(wide, np.maximum(bend, sd * _REACH / rule.z[-1]), sd)
    return wide, np.where(wide, edge, mean), scale


def integrate_effects(
    likelihood: LogLikelihood,
    tau: Floats,
    mean: Floats,
    sd: Floats,
    cost: int,
    finer: int = 0,
    bend: Floats | float = 1.0,
) -> EffectPosterior:
    """Integrate likelihood × normal(0, τ) over each effect, at each node.

    Each rule starts at a rough mean and sd, and is moved to the mean and sd that it finds until
    those stop changing (adaptive quadrature: Naylor and Smith 1982). `finer` skips to finer rules.
    `bend` is, by region, the range of effects within which its likelihood bends.
    """
    edge, mean, sd, log_mass = mean, mean.copy(), sd.copy(), np.full(mean.shape, np.nan)
    pending = np.flatnonzero(np.isfinite(mean + sd).all(axis=1))
    for _ in range(30):
        levels = np.searchsorted(_WIDEST, (sd[pending] / bend).max(axis=1)) + finer
        unsettled = [pending[:0]]
        for level in np.unique(levels):
            rule, chosen = _RULES[min(int(level), len(_RULES) - 1)], pending[levels == level]
            for block in blocks(len(chosen), cost * len(rule.z)):
                nodes = chosen[block]
                wide, centre, scale = _placed(rule, edge[nodes], mean[nodes], sd[nodes], bend)
                _, weights, log_mass[nodes] = _weigh(
                    likelihood, nodes, tau[nodes], centre, scale, rule
                )
                shift = rule.z @ weights
                ratio = np.sqrt((rule.z**2 @ weights - shift**2).clip(0))
                # Mass piled at the rule's end says nothing of the spread: it lies further on.
                piled = np.abs(shift) > 0.8 * rule.z[-1]
                ratio = np.where(wide, ratio, np.where(piled, 3, ratio.clip(0.25, 3)))
                moved = (np.abs(shift) > 0.6) | (ratio < 0.87) | (ratio > 1.2)
                moved = np.where(wide, np.abs(np.log(scale * ratio / sd[nodes])) > 0.5, moved)
                mean[nodes], sd[nodes] = centre + scale * shift, scale * ratio.clip(0.25)
                unsettled.append(nodes[moved.any(axis=1) & np.isfinite(shift).all(axis=1)])
        pending = np.concatenate(unsettled)
        if not len(pending):
            break
    return EffectPosterior(log_mass, mean, sd, edge)


@dataclass(frozen=True)
class EffectGrid:
    """Each effect's posterior on one rule. Arrays have shape (K, M, points)."""

    rule: InnerRule
    effects: Floats
    weights: Floats

    def columns(self, chosen: Ints) -> EffectGrid:
        return EffectGrid(self.rule, self.effects[:, chosen], self.weights[:, chosen])

    @cached_property
    def cumulative(self) -> Floats:
        return np.asarray(self.weights @ self.rule.to_cumulative)

    def draw(self, rng: np.random.Generator) -> Floats:
        """One value for each node and effect, by the inverse CDF."""
        table, uniform = self.cumulative, rng.uniform(size=(*self.weights.shape[:2], 1))
        right = (table < uniform).sum(axis=2, keepdims=True).clip(1, table.shape[2] - 1)
        low, high = (np.take_along_axis(table, place, 2) for place in (right - 1, right))
        place = right - ((high - uniform) / (high - low).clip(1e-300)).clip(0, 1)
        z = 3 * np.sinh((place[..., 0] / UPSAMPLING - self.rule.half) * self.rule.step / 3)
        mean = self.effects[..., self.rule.half]
        return np.asarray(mean + z * (self.effects[..., -1] - mean) / self.rule.z[-1])


def grid_effects(
    likelihood: LogLikelihood,
    tau: Floats,
    posterior: EffectPosterior,
    cost: int,
    bend: Floats | float = 1.0,
    long_tails: bool = False,
) -> EffectGrid:
    """With `long_tails`, a wide posterior's points crowd at its edge, and z is then not in sds."""
    # One rule serves all nodes here, and the widest posteriors are at nodes of little weight.
    widest = np.quantile(np.nan_to_num(posterior.sd / bend).max(axis=1), 0.7)
    rule = _RULES[min(int(np.searchsorted(_WIDEST, widest)), 3)]
    if long_tails and widest > _WIDEST[-1]:
        rule = _WIDE_GRID
    _, centre, scale = _placed(rule, posterior.edge, posterior.mean, posterior.sd, bend)
    parts = [
        _weigh(likelihood, np.arange(len(tau))[k], tau[k], centre[k], scale[k], rule)
        for k in blocks(len(tau), cost * len(rule.z))
    ]
    effects, weights = (
        np.concatenate([part[i] for part in parts]).transpose(0, 2, 1) for i in (0, 1)
    )
    return EffectGrid(rule, np.ascontiguousarray(effects), np.ascontiguousarray(weights))
