"""The counts of two-arm comparisons."""

from dataclasses import dataclass, replace

import numpy as np

from partialpool.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Baselines:
    """The normal distribution of the comparisons' baseline risks, on the log odds."""

    mean: float
    sd: float


@dataclass(frozen=True)
class Arms:
    """Arrays hold the treated arm in row 0 and the control arm in row 1, with a column for each
    comparison."""

    events: Floats
    trials: Floats
    # Set by the first engine that needs it. Like a prior, it then holds for any part of the rows,
    # and for counts simulated on them.
    baselines: Baselines | None = None

    @property
    def shares(self) -> Floats:
        """Each arm's share of its comparison's subjects."""
        return np.asarray(self.trials / self.trials.sum(axis=0))

    @property
    def weights(self) -> Floats:
        """Mantel and Haenszel's weights of risk differences, n₁n₀/(n₁ + n₀)."""
        return np.asarray(self.trials[0] * self.shares[1])

    @property
    def has_events(self) -> Bools:
        return np.asarray(self.events.any(axis=0))

    def take(self, rows: Ints) -> Arms:
        return replace(self, events=self.events[:, rows], trials=self.trials[:, rows])
