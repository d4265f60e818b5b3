"""Outcomes as residuals between and within groups, by the same map for real and replicated data."""

import numpy as np

from partialpool.arrays import Floats
from partialpool.engines.protocol import Engine
from partialpool.model.design import Design
from partialpool.ragged import sets_of

GROUPS, SLOPES, PARENTS = "between groups", "between slopes", "between parents"
WITHIN = "within groups"


def ratio(above: Floats, below: Floats) -> Floats:
    """0 where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.inf)


class Residuals:
    """`rows` run group after group. Outcomes have shape (data sets, rows)."""

    def __init__(self, engine: Engine, rows: Design, pilot: Floats) -> None:
        self.rows, self.sets = rows, sets_of(rows.group)
        self.measured = not engine.model.likelihood.is_count
        self.bounded = engine.model.likelihood.has_trials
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
        self.scales = {
            scope: (values.mean(axis=0), values.std(axis=0))
            for scope, values in self.summaries(pilot).items()
        }

    def _unit(self, values: Floats) -> Floats:
        return ratio(values, self.sets.spread(np.sqrt(self.sets.total(values**2))))

    def _along(self, axis: Floats, values: Floats) -> Floats:
        return axis * self.sets.spread(self.sets.total(axis * values))

    def summaries(self, outcomes: Floats) -> dict[str, Floats]:
        """A number per group that grows with its effect. Roots even out the variance of counts."""
        if self.measured:
            scaled = (outcomes - self.expected) * self.root
            found = [self.sets.total(axis * scaled) for axis in self.axes]
            return dict(zip((GROUPS, SLOPES), found, strict=False))
        totals, sizes = self.sets.total(outcomes), self.sets.total(self.rows.size)
        counts = {GROUPS: (totals, sizes)}
        if self.rows.parent is not None:
            members = sets_of(self.rows.parent)
            counts[PARENTS] = (
                members.total(totals[:, members.items]),
                members.total(sizes[members.items]),
            )
        return {
            scope: np.arcsin(np.sqrt(count / size)) if self.bounded else np.sqrt(count)
            for scope, (count, size) in counts.items()
        }

    def between(self, outcomes: Floats) -> dict[str, Floats]:
        """By scope, each summary in sds of its replicates. 0 for a summary that cannot vary."""
        return {
            scope: ratio(values - self.scales[scope][0], self.scales[scope][1])
            for scope, values in self.summaries(outcomes).items()
        }

    def within(self, outcomes: Floats) -> Floats:
        """What each group's own level and slope leave of its rows, scaled to equal variance."""
        if self.measured:
            left = (outcomes - self.expected) * self.root
            for axis in self.axes:
                left -= self._along(axis, left)
            return ratio(left, np.sqrt(self.freedom))
        shares = self.expected + 0.5 * self.rows.size / self.rows.size.sum()  # never 0
        shares /= self.sets.spread(self.sets.total(shares))
        fitted = self.sets.spread(self.sets.total(outcomes)) * shares
        variance = fitted * (1 - fitted / self.rows.size).clip(0) if self.bounded else fitted
        # The quarter keeps a single event in a tiny row from counting as a huge residual.
        return np.asarray((outcomes - fitted) / np.sqrt(variance * (1 - shares) + 0.25))
