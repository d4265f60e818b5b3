"""What a model is, as plain data. Everything that needs to know about a model asks this.

The Snakefile imports this, so it imports nothing heavy.
"""

from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Literal

lazy import numpy as np

if TYPE_CHECKING:
    from collections.abc import Mapping

    from partialpool.arrays import Floats
    from partialpool.model.likelihoods.protocol import Likelihood

# The last three are the exact likelihoods of two arms' counts.
Family = Literal[
    "gaussian",
    "lognormal",
    "binomial",
    "poisson",
    "gamma",
    "ordinal",
    "log_odds_ratio",
    "log_risk_ratio",
    "risk_difference",
]
COUNT_MEASURES: tuple[Family, ...] = ("log_odds_ratio", "log_risk_ratio", "risk_difference")
Population = Literal["normal", "beta", "gamma"]

INTERCEPT, OVERALL = "intercept", "overall"
# The parameter that says how alike the groups of a beta or gamma population are.
STRENGTH = {"beta": "concentration", "gamma": "shape"}
_WITH_SD = ("gaussian", "lognormal")
_DISPERSED = {"binomial": "beta_binomial", "poisson": "negative_binomial"}


@dataclass(frozen=True)
class GroupTerm:
    """Coefficients that differ between the levels of one factor, and how they are distributed."""

    factor: str
    columns: tuple[str, ...] = (INTERCEPT,)
    population: Population = "normal"
    correlated: bool = True


@dataclass(frozen=True)
class Estimand:
    """A quantity that each group has: one `parameter` of groups.csv."""

    name: str
    support: str  # "real", "positive" or "probability"
    spread: str  # the parameter of population.csv that says how much groups differ in it
    overall: str | None = OVERALL  # the one that gives it for a typical group; None if that is 0


@dataclass(frozen=True)
class Model:
    family: Family  # the name of the likelihood
    terms: tuple[GroupTerm, ...]  # the outermost factor first
    fixed: tuple[str, ...] = ()  # the columns whose coefficients all groups share
    priors: dict[str, str] = field(default_factory=dict)  # the user's; the rest are defaults
    known_sd: float | None = None
    # Whether groups are reported by their coefficients (`intercept`, `slope[x]`), not by `theta`.
    by_coefficient: bool = False
    # Whether rows vary more than binomial or Poisson counts do, or than their standard errors say.
    dispersed: bool = False
    # With a formula the terms may be nested or crossed, and are in its order.
    formula: str | None = None
    from_keys: bool = False  # whether that was made from keys, whose names the parameters keep
    lead: int = -1  # the term whose levels are the "groups"
    # Only the rows can say what these are. A formula's engine sets them, and the terms' columns.
    lead_estimands: tuple[Estimand, ...] = ()
    categories: tuple[str, ...] = ()  # of an ordinal outcome, from the lowest

    @property
    def has_sd(self) -> bool:
        """Whether rows are normal about their mean, on some scale."""
        return self.family in _WITH_SD

    @property
    def likelihood_module(self) -> str:
        name = _DISPERSED.get(self.family, self.family) if self.dispersed else self.family
        return f"partialpool.model.likelihoods.{name}"

    @property
    def likelihood(self) -> Likelihood:
        found: Likelihood = import_module(self.likelihood_module).LIKELIHOOD
        return found

    def likelihood_at(self, state: Mapping[str, Floats]) -> Likelihood:
        """With its own parameters, if it has any, set for each draw."""
        if self.known_sd:
            state = {"sigma": np.hypot(self.known_sd, state.get("sigma", np.zeros(1)))}
        return self.likelihood.given(state, self.categories)

    @property
    def groups(self) -> GroupTerm:
        """The term of the innermost factor, or of the one that a formula leads with."""
        return self.terms[self.lead]

    @property
    def slopes(self) -> tuple[str, ...]:
        """The predictors whose slopes vary by group."""
        return self.groups.columns[1:]

    @property
    def has_normal_effects(self) -> bool:
        """Whether the outermost factor adds a normal effect to the linear predictor."""
        return self.terms[0].population == "normal"

    @property
    def estimands(self) -> tuple[Estimand, ...]:
        """The one that the report leads with comes last."""
        if self.formula:
            return self.lead_estimands
        if self.by_coefficient:
            slopes = (Estimand(f"slope[{x}]", "real", f"tau[{x}]", f"mu[{x}]") for x in self.slopes)
            return Estimand(INTERCEPT, "real", "tau[intercept]", "overall[intercept]"), *slopes
        spread = "tau" if self.has_normal_effects else "between_sd"
        theta = Estimand("theta", self.likelihood.support, spread)
        if self.groups.population == "normal" and self.likelihood.is_count:
            return Estimand("effect", "real", spread, None), theta
        return (theta,)

    @property
    def prior_kinds(self) -> dict[str, str]:
        """The kind of prior that each parameter takes, by its name without brackets."""
        if self.formula:
            kinds = {"mu": "location"} if self.from_keys else {}
            kinds |= {"coef": "location", "tau": "positive", "rho": "correlation"}
            return kinds | self.likelihood.parameters
        kinds = {"mu": "location", "tau": "positive"}
        if not self.has_normal_effects:
            kinds = {"rate": "probability" if self.groups.population == "beta" else "positive"}
        if self.by_coefficient:
            kinds["rho"] = "correlation"
        if self.groups.population in STRENGTH:
            kinds[STRENGTH[self.groups.population]] = "positive"
        if self.family == "gaussian":
            kinds["sigma"] = "positive"
        if self.groups.population != "beta":
            kinds["coef"] = "location"
        if self.dispersed and not self.has_sd:
            kinds["dispersion"] = "positive"
        return kinds

    def kind_of(self, parameter: str) -> str:
        """The kind of prior that a parameter of population.csv takes."""
        return self.prior_kinds[parameter.partition("[")[0]]

    # The names of a formula's parameters. `column` is a column of the design.

    def coefficient_name(self, column: str) -> str:
        if not (self.from_keys and column in self.groups.columns):
            return f"coef[{column}]"
        return f"mu[{column}]" if self.by_coefficient or column != INTERCEPT else "mu"

    def varying_name(self, kind: str, columns: str, term: int) -> str:
        """Such as `tau[Time|Rat]`. Keys with one factor do not name it."""
        if not self.from_keys or len(self.terms) > 1:
            return f"{kind}[{columns}|{self.terms[term].factor}]"
        return f"{kind}[{columns}]" if self.by_coefficient or self.slopes else kind
