"""Which keys go with a formula."""

from collections.abc import Iterator

from partialpool.config.analysis import Analysis
from partialpool.config.limits import MAX_CATEGORIES, MAX_FACTORS
from partialpool.config.values import nearest
from partialpool.errors import UserError
from partialpool.model.formula.terms import parse_formula

Problems = Iterator[tuple[str, str]]  # a key, and what is wrong with it

_ERRORS = {"se", "variance", "known_sd", "dispersion"}
_COUNTS = {"exposure", "success_value"}
_FAMILY_KEYS = {
    "gaussian": _ERRORS | {"ci_lower", "ci_upper", "ci_level", "measure", "n"},
    "lognormal": _ERRORS,
    "binomial": {"trials", "success_value", "expected", "dispersion"},
    "poisson": _COUNTS | {"dispersion"},
    "negative_binomial": _COUNTS,
    "ordinal": {"categories"},
}
_REPLACED = {
    "model": "Give only one of `model` and `formula`. `family` says what the outcome is.",
    **dict.fromkeys(("outcome", "successes", "events"), "The formula names the outcome."),
    **dict.fromkeys(("covariates", "varying"), "The formula names the predictors."),
    "correlated": "Write (x || group) for terms that are not correlated.",
    "center": "A formula takes predictors as they are. scale(x, scale = FALSE) centres one.",
    **dict.fromkeys(
        ("treated", "control", "arm", "sd", "likelihood"),
        "This key is for `model: normal`. In a formula, the arm is a predictor.",
    ),
}


def formula_problems(analysis: Analysis, given: list[str]) -> Problems:
    try:
        formula = parse_formula(str(analysis.formula))
    except UserError as error:
        yield "formula", str(error)
        return
    own = _FAMILY_KEYS.get(analysis.family, set())
    if analysis.likelihood_name == "lognormal":
        own = _FAMILY_KEYS["lognormal"]
    for key in given:
        takers = [family for family, keys in _FAMILY_KEYS.items() if key in keys]
        if key in _REPLACED:
            yield key, _REPLACED[key]
        elif takers and key not in own:
            yield key, f"This key needs `family: {'` or `'.join(takers)}`, and an outcome to suit."
    if formula.failures and (analysis.family != "binomial" or analysis.trials):
        yield "formula", "cbind() needs `family: binomial`, and takes the place of `trials`."
    if len(formula.bars) > MAX_FACTORS:
        yield "formula", f"The limit is {MAX_FACTORS} factors."
    if analysis.lead is None:
        hint = nearest(":".join(analysis.group), formula.factors)
        yield "group", f"With a formula, this names the factor to lead with. {hint}"
    if analysis.family == "ordinal" and () not in formula.terms:
        yield "formula", "The cut points take the intercept's place. Leave out 0 + and - 1."
    if analysis.categories and not (
        2 <= len(set(analysis.categories)) == len(analysis.categories) <= MAX_CATEGORIES
    ):
        yield "categories", f"Give from 2 to {MAX_CATEGORIES} different ones, the lowest first."
    for name in set(analysis.by) & {*formula.predictors, *formula.group_columns}:
        yield "by", f"Column {name!r} is already used in the formula."
    for key in ("categorical", "reference"):
        for name in getattr(analysis, key):
            if name not in formula.predictors:
                yield key, f"{name!r} is no predictor here. {nearest(name, formula.predictors)}"
            elif name in formula.in_arithmetic:
                yield key, f"The formula computes with {name!r}, so it cannot be a category."
