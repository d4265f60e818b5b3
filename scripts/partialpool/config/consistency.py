"""Which keys of an analysis go together."""

import math
import re
from dataclasses import replace

from partialpool.config.analysis import PRINTED_MEASURES, Analysis
from partialpool.config.formulas import Problems, formula_problems
from partialpool.config.limits import (
    MAX_COVARIATES,
    MAX_FACTORS,
    MAX_VARYING,
)
from partialpool.config.simulation import group_problems, simulation_problems
from partialpool.config.values import nearest
from partialpool.errors import UserError
from partialpool.model.description import COUNT_MEASURES
from partialpool.model.priors.grammar import parse_prior

_TWO_ARMS = {"measure", "likelihood", "treated", "control", "arm", "sd", "n"}
_LIMITS = {"ci_lower", "ci_upper", "ci_level"}
_PREDICTORS = {"covariates", "categorical", "reference"}
_SUCCESSES = {"successes", "trials", "success_value"}
_MODEL_KEYS = {
    "binomial": _SUCCESSES | {"dispersion"},
    "logistic": _SUCCESSES | _PREDICTORS | {"expected", "dispersion", "varying", "correlated"},
    "poisson": _PREDICTORS | {"events", "exposure", "success_value", "dispersion"},
    "normal": _PREDICTORS
    | _LIMITS
    | {"outcome", "se", "variance", "known_sd", "measure", "dispersion"},
    "regression": _PREDICTORS | {"outcome", "varying", "correlated"},
}
_SPECIFIC = _TWO_ARMS.union(*_MODEL_KEYS.values())
_RESPONSE = {"binomial": "successes", "logistic": "successes", "poisson": "events"}
_NOT_SIMULATED = _TWO_ARMS | _LIMITS | {"by"}
_FILE_ONLY = {"success_value", "check_trend", "sheet", "header_row", "total_row", "where"}
_FILE_ONLY |= {"not_missing"}
_FILE_OR_FORMULA = {"se", "variance", "expected", "categorical", "reference", "dispersion"}
_CURES = {
    ("binomial", "covariates"): "To adjust for covariates, use `model: logistic`.",
    ("binomial", "expected"): "To adjust for expected risks, use `model: logistic`.",
    ("binomial", "events"): "Use `successes`.",
    ("binomial", "outcome"): "Use `successes`.",
    ("logistic", "events"): "Use `successes`.",
    ("logistic", "outcome"): "Use `successes`.",
    ("poisson", "outcome"): "Use `events`.",
    ("poisson", "expected"): "Give expected counts as `exposure`.",
    ("normal", "varying"): "For a slope that varies by group, use `model: regression`.",
    **dict.fromkeys(
        (("binomial", "varying"), ("poisson", "varying")),
        "For a slope that varies by group, write a `formula` such as y ~ x + (x | group).",
    ),
    ("normal", "sd"): "Use `se` for a column of standard errors, or `known_sd` for one number.",
}


def problems(analysis: Analysis) -> list[tuple[str, str]]:
    """What the first failing check finds. Each check relies on those before it."""
    of_keys = (_structure, _applicable, _required, _threshold, _predictors)
    own = (_formula, _required, _threshold) if analysis.formula else of_keys
    for check in (_source, *own, _focus, _size, simulation_problems, _parameters):
        if found := list(check(analysis)):
            return found
    return []


def _given(analysis: Analysis) -> list[str]:
    keys = sorted(analysis.model_fields_set)
    return [key for key in keys if getattr(analysis, key) not in (None, (), {})]


def _source(analysis: Analysis) -> Problems:
    if not (analysis.model or analysis.formula):
        yield "model", "This key is required, or else `formula`."
    elif not (analysis.data or analysis.simulate):
        yield "data", "Give either `data` (a file) or `simulate`."
    if analysis.simulate:
        stray = _FILE_ONLY | (set() if analysis.formula else _FILE_OR_FORMULA)
        for key in _given(analysis):
            if key in _NOT_SIMULATED or (key in stray and not analysis.data):
                yield key, "This key is about a data file, and the analysis is simulated."
        yield from group_problems(analysis, analysis.simulate)
    if analysis.data and analysis.model and not (analysis.group or analysis.formula):
        yield "group", "This key is required: the column that says which group a row is in."


def _formula(analysis: Analysis) -> Problems:
    return formula_problems(analysis, _given(analysis))


def _structure(analysis: Analysis) -> Problems:
    key = "simulate.groups" if analysis.simulate else "group"
    for stray in {"family", "categories"}.intersection(_given(analysis)):
        yield stray, "This key goes with `formula`, and not with `model`."
    if analysis.levels > 3 and analysis.model in ("binomial", "poisson"):
        nest = "/".join(analysis.group)
        yield (
            key,
            f"Give one column or two, the outer first. A `formula` takes (1 | {nest}).",
        )
    elif analysis.levels > MAX_FACTORS + 1:
        yield key, f"The limit is {MAX_FACTORS} nested levels."
    elif analysis.levels > 2 and analysis.compares_arms:
        yield (
            key,
            "Two arms are compared within one level of groups. Give the studies' column alone.",
        )
    if len(analysis.varying) >= MAX_VARYING:
        yield "varying", f"At most {MAX_VARYING - 1} slopes can vary by group."
    if len(analysis.baseline) > analysis.levels - 1:
        yield "baseline", "Give the label of one group."


def _is_printed(analysis: Analysis) -> bool:
    """Whether the file holds the measure itself, and not the arms that it is computed from."""
    if analysis.measure in PRINTED_MEASURES:
        return True
    limits = analysis.ci_lower or analysis.ci_upper
    return bool(analysis.measure and limits and not analysis.compares_arms)


def _allowed(analysis: Analysis) -> tuple[set[str], str]:
    """The model's own keys, and words for the setting that allows just those."""
    if analysis.model != "normal" or not analysis.measure:
        return _MODEL_KEYS[str(analysis.model)], f"`model: {analysis.model}`"
    keys, setting = _PREDICTORS | {"measure"}, f"`measure: {analysis.measure}`"
    if _is_printed(analysis):
        own = {"outcome", "n"} if analysis.measure == "correlation" else {"outcome"}
        return keys | own | _LIMITS | {"dispersion"}, f"{setting} as papers print it"
    if analysis.measure in COUNT_MEASURES:
        keys |= {"likelihood"}
    if not analysis.arm:
        return keys | {"treated", "control"}, f"{setting} without `arm`"
    columns = _SUCCESSES | {"events"} if analysis.measure in COUNT_MEASURES else {"sd", "n"}
    return keys | columns | {"arm", "outcome"}, f"{setting} with `arm`"


def _applicable(analysis: Analysis) -> Problems:
    allowed, setting = _allowed(analysis)
    for key in _given(analysis):
        if key in _SPECIFIC - allowed:
            cure = f"Its own keys are {', '.join(sorted(allowed))}."
            if key in _TWO_ARMS and not (analysis.model == "normal" and analysis.measure):
                cure = "Two-arm comparisons need `model: normal` and a `measure`."
            if key in ("outcome", "se", "variance") and analysis.measure and not analysis.arm:
                cure += " A printed `outcome` goes with `ci_lower` and `ci_upper`."
            cure = _CURES.get((str(analysis.model), key), cure)
            yield key, f"This key does not apply to {setting}. {cure}"


def _required(analysis: Analysis) -> Problems:
    given = _given(analysis)
    for rivals in (
        ("se", "variance", "known_sd", "ci_lower"),
        ("n", "ci_lower"),
        ("outcome", "successes", "events"),
        ("trials", "success_value"),
    ):
        if len(both := [key for key in rivals if key in given]) > 1:
            yield both[1], f"Give only one of `{both[0]}` and `{both[1]}`."
    printed = _is_printed(analysis)
    if _LIMITS.intersection(given) or (printed and not analysis.n):
        other = ", or else `n`" if analysis.measure == "correlation" else ""
        for key in ("ci_lower", "ci_upper"):
            if key not in given:
                yield key, f"This key is required: the column of that confidence limit{other}."
    counts = analysis.measure in COUNT_MEASURES and not printed
    if analysis.measure and not analysis.arm and not printed:
        needed = ("events", "trials") if counts else ("mean", "sd", "n")
        for key, arm in (("treated", analysis.treated), ("control", analysis.control)):
            if arm is None or set(arm.model_dump(exclude_none=True)) != set(needed):
                shape = ", ".join(f"{name}: COLUMN" for name in needed)
                yield key, f"{analysis.measure} needs `{key}: {{{shape}}}`, or else `arm`."
    elif analysis.data and not (analysis.response or analysis.formula):
        key = "successes" if counts else _RESPONSE.get(str(analysis.model), "outcome")
        yield key, "This key is required: the column that holds the outcome."
    if (analysis.sd is None) != (analysis.n is None) and not printed:
        yield "sd", "Give both `sd` and `n` for a row per arm, or neither for a row per subject."
    has_errors = {"se", "variance", "ci_lower", "n"}.intersection(given)
    if analysis.dispersion is True and analysis.description().has_sd and not has_errors:
        yield "dispersion", "This adds a spread to the rows' standard errors, so it needs `se`."
    if analysis.decimal and analysis.decimal == analysis.thousands:
        yield "thousands", "This must differ from `decimal`."


def _threshold(analysis: Analysis) -> Problems:
    value = analysis.threshold
    if analysis.threshold_ratio is not None:
        if not analysis.is_log_ratio:
            yield "threshold_ratio", "This needs a log `measure`. Otherwise use `threshold`."
        elif value is not None:
            yield "threshold", "Give only one of `threshold` and `threshold_ratio`."
    elif value is not None and value > 0 and analysis.is_log_ratio:
        yield (
            "threshold",
            f"Under `measure: {analysis.measure}`, {value:g} could be a ratio or its logarithm. "
            f"Write `threshold_ratio: {value:g}` for the first, or `threshold_ratio: "
            f"{math.exp(min(value, 700)):.6g}` for the second.",
        )
    elif value is not None and analysis.measure == "correlation" and abs(value) >= 1:
        yield "threshold", "Give a correlation, between -1 and 1."


def _predictors(analysis: Analysis) -> Problems:
    roles = [("group", name) for name in analysis.group]
    roles += [("by", name) for name in analysis.by]
    for key in ("outcome", "successes", "events", "se", "variance", "ci_lower", "ci_upper"):
        roles.append((key, getattr(analysis, key)))
    roles += [
        *(("varying", name) for name in analysis.varying or [analysis.slope or ""]),
        ("arm", analysis.arm.column if analysis.arm else ""),
    ]
    roles += [("covariates", name) for name in analysis.covariates]
    first_role: dict[str, str] = {}
    for key, name in roles:
        if name in first_role and (first_role[name], key) not in _MAY_SHARE:
            yield key, f"Column {name!r} is already used as `{first_role[name]}`."
        elif name:
            first_role[name] = key
    if "intercept" in analysis.varying:
        yield "varying", "The intercept always varies. Name only the predictor whose slope does."
    for key in ("categorical", "reference"):
        for name in getattr(analysis, key):
            if name not in analysis.covariates:
                yield key, f"{name!r} is not among the `covariates`."


# Small-study effects are a regression of estimates on their standard errors.
_MAY_SHARE = {("se", "covariates"), ("variance", "covariates")}


def _focus(analysis: Analysis) -> Problems:
    if analysis.formula:
        names = [name for node in analysis.parsed_formula.variables for name in node.columns]
    else:
        names = [*(analysis.varying or filter(None, [analysis.slope])), *analysis.covariates]
    if analysis.focus and analysis.focus not in names:
        hint = nearest(analysis.focus, names) if names else "This model has none."
        yield "focus", f"{analysis.focus!r} is no predictor here. {hint}"


def _size(analysis: Analysis) -> Problems:
    if len(analysis.covariates) > MAX_COVARIATES:
        yield "covariates", f"The limit is {MAX_COVARIATES} covariates."


def _parameters(analysis: Analysis) -> Problems:
    model, given = analysis.description(), _given(analysis)
    may_disperse = bool(analysis.data and analysis.dispersion and not analysis.compares_arms)
    may_disperse |= analysis.dispersion is True
    kinds = replace(model, dispersed=model.dispersed or may_disperse).prior_kinds
    absent = {}
    if "known_sd" in given or (
        {"se", "variance", "measure", "ci_lower"}.intersection(given) and not may_disperse
    ):
        absent["sigma"] = "the standard errors are known"
    if not (analysis.formula or (analysis.slope and analysis.correlated)):
        absent["rho"] = "no slope is correlated with the intercept"
    if not (analysis.formula or analysis.covariates):
        absent["coef"] = "it has no covariates"
    truth = analysis.simulate.truth if analysis.simulate else {}
    for section, entries in (("priors", analysis.priors), ("simulate.truth", truth)):
        for key, value in entries.items():
            path = f"{section}.{key}"
            match = re.fullmatch(r"(\w+)(\[.+\])?", key)
            if not match or match[1] not in kinds:
                known = [name for name in kinds if name not in absent]
                yield path, f"This model has no such parameter. {nearest(key, known)}"
            elif match[1] in absent:
                yield path, f"This analysis has no {match[1]}, because {absent[match[1]]}."
            elif fault := _value_fault(value, kinds[match[1]]):
                yield path, fault


def _value_fault(value: str | float, kind: str) -> str | None:
    """What is wrong with a prior, or with a true value."""
    if isinstance(value, str):
        try:
            parse_prior(value, kind)
        except UserError as error:
            return str(error)
        return None
    fits, wanted = {
        "location": (True, ""),
        "positive": (value >= 0, "0 or more"),
        "probability": (0 < value < 1, "between 0 and 1"),
        "correlation": (-1 < value < 1, "between -1 and 1"),
    }[kind]
    return None if fits else f"This must be {wanted}, not {value:g}."
