"""Outcomes as residuals between and within groups, by the same map for real and replicated data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Bools, Floats
from partialpool.checks.scopes import GROUPS, PARENTS, SLOPES, WITHIN, Scope
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.ragged import sets_of


def ratio(above: Floats, below: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.inf)


@dataclass(frozen=True)
class Split:
    """Some data sets, along the first axis."""

    outcomes: Floats
    between: dict[Scope, Floats]  # by level, in sds of its replicates; 0 if it cannot vary
    within: Floats  # by row, scaled to about equal variance
    linear: Floats | None = None  # by row: the fitted linear predictor, if there is one


class Residuals(ABC):
    """`rows` run group after group. Outcomes have shape (data sets, rows)."""

    free: Bools  # the rows that can have a residual

    def __init__(self, model: Model, rows: Design) -> None:
        self.rows, self.within_scope = rows, Scope.of(model, WITHIN, rows.lead)
        self.measured, self.bounded = not model.likelihood.is_count, model.likelihood.has_trials
        self._sets = [sets_of(factor.index) for factor in rows.factors]

    @abstractmethod
    def split(self, outcomes: Floats) -> Split: ...

    def calibrate(self, pilot: dict[Scope, Floats]) -> None:
        self.scales = {scope: (own.mean(axis=0), own.std(axis=0)) for scope, own in pilot.items()}

    def standardised(self, summaries: dict[Scope, Floats]) -> dict[Scope, Floats]:
        return {
            scope: ratio(summaries[scope] - mean, sd) for scope, (mean, sd) in self.scales.items()
        }

    def informative(self, scope: Scope) -> Bools:
        return np.asarray(self.scales[scope][1] > 0)

    def totals(self, scope: Scope, values: Floats) -> Floats:
        sets = self._sets[scope.factor]
        return sets.total(
            values if scope.factor == self.within_scope.factor else values[:, sets.items]
        )

    def expected_zeros(self, split: Split) -> Floats | None:
        """How many rows' counts would be 0, given their fitted means; None without those."""
        return None

    def extremes(self, real: Split, scope: Scope) -> dict[str, str]:
        """The labels of the `highest` and the `lowest` level, or of the levels of such rows."""
        rows, factor = self.rows, self.rows.factors[scope.factor]
        values = real.within if scope.kind == WITHIN else real.between[scope]

        def name(position: int) -> str:
            level = factor.index[position] if scope.kind == WITHIN else position
            if rows.parent is None or scope.kind == PARENTS:
                return f"“{factor.labels[level]}”"
            return f"“{factor.labels[level]}” in “{rows.parent_labels[rows.parent[level]]}”"

        return {"highest": name(int(values.argmax())), "lowest": name(int(values.argmin()))}


class OneFactorResiduals(Residuals):
    """For one factor, or counts in two: a group's own level and slope are then plain sums."""

    def __init__(self, model: Model, rows: Design, pilot: Floats) -> None:
        super().__init__(model, rows)
        self.sets = self._sets[-1]
        self.scopes = [Scope.of(model, kind, -1) for kind in (GROUPS, SLOPES)]
        self.expected = pilot.mean(axis=0)
        # Unit vectors along each group's level and slope, for rows scaled to equal variance.
        self.root = np.ones(rows.row_count) if rows.se is None else 1 / rows.se
        if rows.arms is not None:  # their standard errors fit the real counts, not the replicates
            self.root = ratio(np.ones(rows.row_count), pilot.std(axis=0))
        self.axes = [self._unit(self.root)]
        if rows.varying is not None:
            x = rows.varying.values
            x = self.root * (x - self.sets.spread(x[self.sets.starts]))
            self.axes.append(self._unit(x - self._along(self.axes[0], x)))
        self.freedom = 1 - sum(axis**2 for axis in self.axes) * np.ones(rows.row_count)
        self.freedom[self.freedom < 1e-6] = 0
        self.free = self.freedom > 0
        self.calibrate(self.summaries(pilot))

    def _unit(self, values: Floats) -> Floats:
        return ratio(values, self.sets.spread(np.sqrt(self.sets.total(values**2))))

    def _along(self, axis: Floats, values: Floats) -> Floats:
        return axis * self.sets.spread(self.sets.total(axis * values))

    def summaries(self, outcomes: Floats) -> dict[Scope, Floats]:
        """A number per group that grows with its effect. Roots even out the variance of counts."""
        if self.measured:
            scaled = (outcomes - self.expected) * self.root
            found = [self.sets.total(axis * scaled) for axis in self.axes]
            return dict(zip(self.scopes, found, strict=False))
        totals, sizes = self.sets.total(outcomes), self.sets.total(self.rows.size)
        counts = {self.scopes[0]: (totals, sizes)}
        if self.rows.parent is not None:
            members = sets_of(self.rows.parent)
            counts[Scope(PARENTS, 0)] = (
                members.total(totals[:, members.items]),
                members.total(sizes[members.items]),
            )
        return {
            scope: np.arcsin(np.sqrt(count / size)) if self.bounded else np.sqrt(count)
            for scope, (count, size) in counts.items()
        }

    def split(self, outcomes: Floats) -> Split:
        return Split(outcomes, self.standardised(self.summaries(outcomes)), self.within(outcomes))

    def within(self, outcomes: Floats) -> Floats:
        """What each group's own level and slope leave of its rows, scaled to equal variance."""
        if self.measured:
            left = (outcomes - self.expected) * self.root
            for axis in self.axes:
                left -= self._along(axis, left)
            return ratio(left, np.sqrt(self.freedom))
        size, sets = self.rows.size, self.sets
        usual = self.expected + 0.5 * size / size.sum()  # never 0
        if self.bounded:
            usual = np.minimum(usual, size * (1 - 0.5 / size.sum()))
        # A group's effect on the link scale moves each of its rows in proportion to its variance.
        shares = usual * (1 - usual / size) if self.bounded else usual.copy()
        shares /= sets.spread(sets.total(shares))
        fitted = usual + sets.spread(sets.total(outcomes - usual)) * shares
        fitted = fitted.clip(0, size if self.bounded else None)
        variance = fitted * (1 - fitted / self.rows.size).clip(0) if self.bounded else fitted
        # The quarter keeps a single event in a tiny row from counting as a huge residual.
        return np.asarray((outcomes - fitted) / np.sqrt(variance * (1 - shares) + 0.25))
