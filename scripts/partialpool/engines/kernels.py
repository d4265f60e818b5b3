"""The count likelihoods, summed over many rows or groups. Every engine and estimator uses these.

With a⁽ᵏ⁾ = a (a+1) … (a+k−1), and leaving out factors that only the data decide:

    binomial, risk p                           p^y (1−p)^(n−y)
    beta-binomial, concentration κ             (κp)⁽ʸ⁾ (κ(1−p))⁽ⁿ⁻ʸ⁾ / κ⁽ⁿ⁾
    gamma-Poisson, shape a and expected m      a⁽ʸ⁾ (m/a)^y / (1 + m/a)^(a+y)

(Gelman et al., Bayesian Data Analysis, 3rd edition, appendix A.) Each log a⁽ᵏ⁾ is split into
k log a and an "excess", which tends to 0 as a grows and so keeps its digits.

Levels are on the logit or log scale, with shape (nodes, points, sets).
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import gammaln, log_expit

from partialpool.arrays import Floats, Ints, distinct_rows, sum_by
from partialpool.integrate.condensing import condense, on_log_scale
from partialpool.ragged import Ragged, sets_of
from partialpool.special import LARGEST_EXPONENT, bounded_exp, log_rising_excess

_TINY = 1e-300
_PLAIN_UP_TO = 1e6  # the shape up to which differences of gammaln keep nine decimals


class Counts(Protocol):
    @property
    def total(self) -> Floats | float: ...

    def excess(self, shape: Floats) -> Floats:
        """The sum of log(a⁽ᵏ⁾ / a^k) over the counts k, for each shape a."""


@dataclass(frozen=True)
class EachCount:
    """Counts that are not summed."""

    total: Floats

    def excess(self, shape: Floats) -> Floats:
        return log_rising_excess(shape, self.total)


class Tally:
    """Counts that share one shape. Only those above 1 have an excess, and a few stand for all."""

    def __init__(self, counts: Floats) -> None:
        values, repeats = np.unique(counts[counts > 1], return_counts=True)
        kept, self.repeats = condense(on_log_scale(values)[:, None], repeats)
        self.values, self.total = values[kept], float(counts.sum())

    def excess(self, shape: Floats) -> Floats:
        return np.asarray(log_rising_excess(shape[..., None], self.values) @ self.repeats)


@dataclass(frozen=True)
class Tallies:
    """A tally for each set, with a shape for each along the last axis."""

    sets: Ragged  # of the next two
    values: Floats
    repeats: Floats
    total: Floats

    @classmethod
    def by_set(cls, membership: Ints, counts: Floats) -> Tallies:
        # Counts of 0 and 1 have no excess. One such entry stays, so that no set is empty.
        first, kind = distinct_rows(membership, np.maximum(counts, 1))
        owner, values = membership[first], np.maximum(counts[first], 1)
        places = on_log_scale(values * (values > 1))[:, None]
        kept, repeats = condense(places, np.bincount(kind), apart=owner)
        sets = sets_of(owner[kept])
        return cls(sets, values[kept], repeats, sum_by(membership, counts, len(sets.lengths)))

    def select(self, chosen: Ints) -> Tallies:
        sets = self.sets.select(chosen)
        return Tallies(sets, self.values[sets.items], self.repeats[sets.items], self.total[chosen])

    def excess(self, shape: Floats) -> Floats:
        sets, found = self.sets, np.empty_like(shape)
        # Where it is precise enough, the plain form takes half of its gammaln values once a set.
        plain = shape.max(axis=(1, 2)) < _PLAIN_UP_TO
        found[plain] = (
            sets.total(gammaln(sets.spread(shape[plain]) + self.values) * self.repeats)
            - sets.total(self.repeats) * gammaln(shape[plain])
            - sets.total(self.repeats * self.values) * np.log(shape[plain])
        )
        careful = log_rising_excess(sets.spread(shape[~plain]), self.values)
        found[~plain] = sets.total(careful * self.repeats)
        return found


def beta_binomial(
    concentration: Floats, level: Floats, successes: Counts, failures: Counts
) -> Floats:
    """The log kernel, but for the trials' part: subtract their excess at the concentration."""
    found = np.zeros(())
    for counts, log_share in ((successes, log_expit(level)), (failures, log_expit(-level))):
        shape = np.maximum(concentration * np.exp(log_share), _TINY)
        found = found + counts.excess(shape) + counts.total * log_share
    return found


def gamma_poisson(
    sets: Ragged, shape: Floats, exposure: Floats, events: Floats, repeats: Floats, level: Floats
) -> Floats:
    """By set of groups, the part of the log kernel that the set's level moves.

    `shape` and `exposure` broadcast to (nodes, groups), and each group stands for `repeats` like
    it. The rest of the kernel is the events' excess at the shape, plus events × log(exposure).
    """
    weights = shape * repeats + events
    return binomial(sets, sets.total(events), weights, exposure / shape, level)


def binomial(
    sets: Ragged, successes: Floats, trials: Floats | None, odds: Floats, level: Floats
) -> Floats:
    """By set of rows: successes × level − Σ trials × log(1 + odds × exp(level)).

    That is the part of the log kernel that the set's level moves. `odds` runs over nodes and rows,
    and `trials` is None for rows of one trial.
    """
    linear = successes * np.minimum(level, LARGEST_EXPONENT)
    terms = sets.spread(bounded_exp(level))
    terms *= odds[:, None]
    if trials is not None:
        np.log1p(terms, out=terms)
        terms *= trials[..., None, :]
        return linear - sets.total(terms)
    # Logarithms are the dear part, so one serves a run of terms unless their product overflows.
    terms += 1
    starts, first_run = sets.runs
    with np.errstate(over="ignore"):
        products = np.multiply.reduceat(terms, starts, axis=-1)
    if np.isinf(products).any():
        return linear - sets.total(np.log(terms))
    return np.asarray(linear - np.add.reduceat(np.log(products), first_run, axis=-1))
