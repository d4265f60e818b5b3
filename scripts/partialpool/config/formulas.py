"""Which keys go with a formula."""

from collections.abc import Iterator

from partialpool.config.analysis import Analysis
from partialpool.config.limits import MAX_CATEGORIES, MAX_FACTORS, MAX_VARYING
from partialpool.config.values import nearest
from partialpool.errors import UserError
from partialpool.model.formula.terms import Formula, parse_formula

Problems = Iterator[tuple[str, str]]  # a key, and what is wrong with it

_ERRORS = {"se", "variance", "known_sd", "dispersion"}
_PRINTED = {"ci_lower", "ci_upper", "ci_level", "measure", "n"}
_COUNTS = {"exposure", "success_value"}
_FAMILY_KEYS = {
    "gaussian": _ERRORS | _PRINTED,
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
    if strays := list(_stray_keys(analysis, given)):
        yield from strays
        return
    yield from _outcome_problems(analysis, formula)
    yield from _role_problems(analysis, formula)
    if len(formula.bars) > MAX_FACTORS:
        yield "formula", f"The limit is {MAX_FACTORS} factors."
    for factor, bars in zip(formula.factors, formula.bars.values(), strict=True):
        if sum(len(bar.terms) for bar in bars) > MAX_VARYING:
            yield "formula", f"The limit is {MAX_VARYING} terms that vary by {factor}."
    if analysis.lead is None:
        hint = nearest(":".join(analysis.group), formula.factors)
        yield "group", f"With a formula, this names the factor to lead with. {hint}"


def _stray_keys(analysis: Analysis, given: list[str]) -> Problems:
    is_logged = analysis.likelihood_name == "lognormal"
    own = _FAMILY_KEYS.get("lognormal" if is_logged else analysis.family, set())
    for key in given:
        takers = [family for family, keys in _FAMILY_KEYS.items() if key in keys]
        if key in _REPLACED:
            yield key, _REPLACED[key]
        elif is_logged and key in _PRINTED:
            yield (
                key,
                "Give a printed ratio with no log() and no `family`. Its `measure` takes logs.",
            )
        elif takers and key not in own:
            yield key, f"This key needs `family: {'` or `'.join(takers)}`."


def _outcome_problems(analysis: Analysis, formula: Formula) -> Problems:
    if formula.failures and (analysis.family != "binomial" or analysis.trials):
        yield "formula", "cbind() needs `family: binomial`, and takes the place of `trials`."
    if analysis.family == "ordinal" and () not in formula.terms:
        yield "formula", "The cut points take the intercept's place. Leave out 0 + and - 1."
    if analysis.categories and not (
        2 <= len(set(map(str, analysis.categories))) == len(analysis.categories) <= MAX_CATEGORIES
    ):
        yield "categories", f"Give from 2 to {MAX_CATEGORIES} different ones, the lowest first."
    for key in ("categories", "success_value"):
        is_given = getattr(analysis, key) not in (None, ())
        if is_given and (formula.failures or formula.response.kind != "column"):
            yield key, "This key needs an outcome that is one column as it stands."
    if analysis.exposure and analysis.exposure_in_formula:
        yield "exposure", "The formula's offset already gives it. Keep one of the two."
    if analysis.n and analysis.measure != "correlation":
        yield "n", "With a formula, this is the sample size of `measure: correlation`."
    elif analysis.measure not in (None, "correlation") and not (
        analysis.ci_lower or analysis.ci_upper
    ):
        yield (
            "measure",
            "With a formula, this says what a printed estimate with `ci_lower` and `ci_upper` is. "
            "Leave it out for estimates that have `se` or `variance`.",
        )


def _role_problems(analysis: Analysis, formula: Formula) -> Problems:
    for name in set(analysis.by) & {
        *formula.outcome_columns,
        *formula.predictors,
        *formula.group_columns,
    }:
        yield "by", f"Column {name!r} is already used in the formula."
    for key in ("se", "variance", "ci_lower", "ci_upper", "trials", "exposure", "expected", "n"):
        if formula.response.is_a("column", getattr(analysis, key)):
            yield key, f"Column {formula.response.value!r} is already the formula's outcome."
    for key in ("categorical", "reference"):
        for name in getattr(analysis, key):
            if name not in formula.predictors:
                hint = nearest(name, formula.predictors) if formula.predictors else "It has none."
                yield key, f"{name!r} is no predictor in the formula. {hint}"
            elif name in formula.in_arithmetic and name in analysis.named_categories:
                yield (
                    key,
                    f"The formula computes with {name!r}. Write factor() where it is a category.",
                )
