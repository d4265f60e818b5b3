"""The models that the config's `model` key names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from partialpool.model.description import INTERCEPT, Family, GroupTerm, Model, Population
from partialpool.model.formula.syntax import quoted
from partialpool.model.formula.terms import parse_formula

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
    """`factors` are nested, the outermost first. `slopes` vary between the levels of each."""
    usual, population = _NAMED[name]
    family = family or usual
    groups = GroupTerm(factors[-1], (INTERCEPT, *slopes), population, correlated)
    terms = (*map(GroupTerm, factors[:-1]), groups)
    model = Model(family, terms, tuple(fixed), dict(priors or {}), known_sd, name == "regression")
    # The engines that are written for one factor take one slope at most, and only for measurements.
    is_wider = len(factors) > 1 or len(slopes) > (family == "gaussian")
    return as_formula(model) if population == "normal" and is_wider else model


def as_formula(model: Model) -> Model:
    """The same model, for the engine of formulas. The keys still name the outcome."""
    slopes, shared = (list(map(quoted, names)) for names in (model.slopes, model.fixed))
    bar = "|" if model.groups.correlated else "||"
    nest = "/".join(quoted(term.factor) for term in model.terms)
    varying = f"({' + '.join(['1', *slopes])} {bar} {nest})"
    text = f"`(outcome)` ~ {' + '.join([*slopes, *shared, varying])}"
    terms = tuple(replace(model.groups, factor=name) for name in parse_formula(text).factors)
    return replace(model, terms=terms, formula=text, from_keys=True, lead=len(terms) - 1)
