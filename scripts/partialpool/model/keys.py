"""The models that the config's `model` key names."""

from collections.abc import Mapping, Sequence

from partialpool.model.description import INTERCEPT, Family, GroupTerm, Model, Population

# By name: the likelihood, and the population of the innermost groups. Parents are always normal.
_NAMED: dict[str, tuple[Family, Population]] = {
    "binomial": ("binomial", "beta"),
    "logistic": ("binomial", "normal"),
    "poisson": ("poisson", "gamma"),
    "normal": ("gaussian", "normal"),
    "regression": ("gaussian", "normal"),
}


def named_model(
    name: str,
    factors: Sequence[str] = ("group",),
    *,
    slopes: Sequence[str] = (),
    fixed: Sequence[str] = (),
    correlated: bool = True,
    known_sd: float | None = None,
    priors: Mapping[str, str] | None = None,
    family: Family | None = None,
) -> Model:
    """`factors` are nested, the outermost first. `slopes` vary between the innermost groups."""
    usual, population = _NAMED[name]
    family = family or usual
    groups = GroupTerm(factors[-1], (INTERCEPT, *slopes), population, correlated)
    terms = (*map(GroupTerm, factors[:-1]), groups)
    return Model(family, terms, tuple(fixed), dict(priors or {}), known_sd, name == "regression")
