"""What the exact likelihoods of two arms' counts have in common.

A row's mean is its effect, such as a log odds ratio. Its counts are in `Design.arms`. Its `outcome`
and `se` are an approximate estimate of the effect, which figures show and predictions imitate;
that estimate is normal, so `log_density` and `draw` are those of a measurement.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from partialpool.arrays import Bools, Floats
from partialpool.model.arms import Arms
from partialpool.model.likelihoods.gaussian import Gaussian


class TwoArms(Gaussian, ABC):
    link_name = "true effects"
    measure: str  # as the config names it
    is_ratio = True
    reach: float  # past an effect of this size, the log likelihood is a straight line

    @abstractmethod
    def informative(self, arms: Arms) -> Bools:
        """Whether each comparison's likelihood depends on its effect at all."""

    @abstractmethod
    def effect(self, risks: Floats) -> Floats:
        """Of the treated arm's risk against the control's."""

    def unit(self, variance: float) -> float:
        """The scale of the default priors, at a typical risk p with this variance p(1 − p)."""
        return 1.0


@dataclass(frozen=True)
class Risks:
    """The treated arm and then the control arm, along the first axis."""

    event: Floats
    no_event: Floats  # kept apart, since 1 − risk would lose its digits near a risk of 1

    @classmethod
    def ordered(
        cls, effect: Floats, higher: tuple[Floats, Floats], lower: tuple[Floats, Floats]
    ) -> Risks:
        """From the risk and its complement in the arm with the higher risk, and in the other."""
        treated_is_higher = np.stack([effect > 0, effect <= 0])
        return cls(
            *(np.where(treated_is_higher, *pair) for pair in zip(higher, lower, strict=True))
        )

    @property
    def log_odds(self) -> Floats:
        return np.log(self.event / self.no_event)


class TwoBinomials(TwoArms):
    """Each arm is binomial, and an effect and a baseline together fix the two risks.

    The baseline is the mean of the two risks that is orthogonal to the effect: their cross term in
    the Fisher information is 0 (Cox and Reid 1987). An error in the baselines' distribution then
    has no first-order influence on the effect, however unequal the arms are.
    """

    def describe(self, outcome: str, size: str | None) -> str:
        return (
            f"The exact likelihood of {outcome} was used: each arm's events were binomial, and "
            "each comparison's baseline risk was integrated out over a logit-normal distribution "
            "estimated from all the comparisons. No continuity correction entered the fit."
        )

    @abstractmethod
    def risks(self, effect: Floats, position: Floats) -> Risks:
        """As `position` runs over the real line, all the pairs of risks that have this effect."""

    @abstractmethod
    def baseline(self, risks: Risks, shares: Floats) -> tuple[Floats, Floats]:
        """The baseline, on the log odds, and its derivative with respect to `position`."""

    @abstractmethod
    def bend(self, risk: Floats) -> Floats:
        """The change of effect that takes an arm from this risk to about a bound of its range."""
