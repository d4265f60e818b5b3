"""Which engine fits a model. The Snakefile imports this, so it imports nothing heavy."""

from dataclasses import dataclass, replace

from partialpool.errors import UserError
from partialpool.model.description import COUNT_MEASURES, Model


@dataclass(frozen=True)
class Choice:
    module: str  # under partialpool.engines; its `build` binds the model to a design
    program: str  # under stan/
    textbook: str  # under stan/joint/


# By likelihood, and the population of each factor from the outermost in.
_FOR_COUNTS = {
    ("binomial", "beta"): Choice("conjugate.beta_rates", "binomial", "binomial"),
    ("poisson", "gamma"): Choice("conjugate.gamma_rates", "poisson", "poisson"),
    ("binomial", "normal"): Choice("latent.logistic", "logistic", "logistic"),
    ("binomial", "normal", "beta"): Choice(
        "latent.nested_beta", "nested_binomial", "nested_binomial"
    ),
    ("poisson", "normal", "gamma"): Choice(
        "latent.nested_gamma", "nested_poisson", "nested_poisson"
    ),
}
DISPERSED = Choice("latent.dispersed", "dispersed", "dispersed")  # for any of those
_TWO_ARMS = Choice("latent.two_arms", "two_arms", "two_arms")
# By the number of columns that vary.
_FOR_MEASUREMENTS = {
    1: Choice("gaussian.one_column", "normal", "normal"),
    2: Choice("gaussian.two_columns", "regression", "regression"),
}
# For formulas. One program serves every family.
_GAUSSIAN_FORMULA = Choice("multilevel.gaussian", "multilevel", "multilevel")
_LATENT_FORMULA = Choice("multilevel.latent", "multilevel", "multilevel")
ALL = (
    *_FOR_COUNTS.values(),
    *(DISPERSED, _TWO_ARMS, _GAUSSIAN_FORMULA, _LATENT_FORMULA),
    *_FOR_MEASUREMENTS.values(),
)


def choose_engine(model: Model) -> Choice:
    if model.formula:
        return _GAUSSIAN_FORMULA if model.has_sd else _LATENT_FORMULA
    shape = (model.family, *(term.population for term in model.terms))
    columns = max(len(term.columns) for term in model.terms)
    if shape == ("gaussian", "normal") and columns in _FOR_MEASUREMENTS:
        found = _FOR_MEASUREMENTS[columns]
        return replace(found, textbook="regression") if model.by_coefficient else found
    if model.family in COUNT_MEASURES and shape[1:] == ("normal",) and columns == 1:
        return _TWO_ARMS
    if shape in _FOR_COUNTS and columns == 1:
        if model.fixed and model.groups.population == "beta":
            raise UserError("A beta population takes no covariates. Use `model: logistic`.")
        return DISPERSED if model.dispersed else _FOR_COUNTS[shape]
    terms = " and ".join(
        f"a {term.population} population of {' and '.join(term.columns)} by {term.factor}"
        for term in model.terms
    )
    raise UserError(f"No engine can verify a {model.family} model with {terms}.")


def possible_engines(model: Model) -> list[Choice]:
    """Before the rows are seen: the likely engine, then the one that overdispersed rows get."""
    likely = choose_engine(model)
    if likely == _FOR_MEASUREMENTS[1]:
        return [likely, _GAUSSIAN_FORMULA]
    return [likely, DISPERSED] if likely in _FOR_COUNTS.values() else [likely]
