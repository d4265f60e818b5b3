"""What a family needs to know of an analysis, and which hierarchies exist.

The Snakefile imports this, so it imports nothing heavy.
"""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ModelSpec:
    model: str  # as in the config
    levels: int = 2
    has_slope: bool = False
    correlated: bool = True
    known_sd: float | None = None
    priors: dict[str, str] = field(default_factory=dict)

    @property
    def family(self) -> str:
        """The name of the family's module."""
        return f"nested_{self.model}" if self.levels == 3 else self.model

    @property
    def program(self) -> str:
        """The name of the Stan program. Without a varying slope, a regression is a normal model."""
        return "normal" if self.model == "regression" and not self.has_slope else self.family


# For each family: the parameters that take a prior, and the kind of prior that each takes.
PRIOR_KINDS: dict[str, dict[str, str]] = {
    "binomial": {"rate": "probability", "concentration": "positive"},
    "nested_binomial": {"mu": "location", "tau": "positive", "concentration": "positive"},
    "normal": {"mu": "location", "tau": "positive", "sigma": "positive", "coef": "location"},
    "regression": {
        "mu": "location",
        "tau": "positive",
        "rho": "correlation",
        "sigma": "positive",
        "coef": "location",
    },
    "poisson": {"rate": "positive", "shape": "positive", "coef": "location"},
    "nested_poisson": {
        "mu": "location",
        "tau": "positive",
        "shape": "positive",
        "coef": "location",
    },
    "logistic": {"mu": "location", "tau": "positive", "coef": "location"},
}


@dataclass(frozen=True)
class SamplerSettings:
    chains: int = 4
    draws: int | None = None  # None leaves the choice to the sampler
    warmup: int | None = None
    adapt_delta: float | None = None


@dataclass(frozen=True)
class SimulationSpec:
    groups: tuple[int, ...]  # (groups,), or (parents, groups in each)
    size: float  # rows, trials or exposure in each group
    truth: dict[str, float] = field(default_factory=dict)
    varying: str | None = None
    covariates: tuple[str, ...] = ()
    center: bool = True
