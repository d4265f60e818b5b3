"""Which prior each parameter gets: the user's most specific key, or else the default."""

import difflib
from collections.abc import Iterable
from dataclasses import replace

from partialpool.errors import UserError
from partialpool.model.description import Model
from partialpool.model.priors.grammar import Prior, parse_prior


def keys_covering(parameter: str) -> list[str]:
    """`coef[type=urgent]` is covered by itself, then `coef[type]`, then `coef`."""
    column = [parameter.partition("=")[0] + "]"] if "=" in parameter else []
    return [parameter, *column, parameter.partition("[")[0]]


def require_known(keys: Iterable[str], parameters: Iterable[str], section: str) -> None:
    valid = sorted({key for parameter in parameters for key in keys_covering(parameter)})
    for key in keys:
        if key not in valid:
            nearest = difflib.get_close_matches(key, valid, n=1, cutoff=0)[0]
            raise UserError(
                f"{section}: this model has no parameter {key!r}. Did you mean {nearest!r}? "
                f"It has: {', '.join(valid)}."
            )


def _require_suited(parameter: str, prior: Prior) -> None:
    if prior.name == "contrast" and prior.column is None:
        raise UserError(f"priors: {prior} is for categories, and {parameter} is none. Use normal.")
    if prior.name == "averaged" and parameter not in ("mu", "mu[intercept]", "rate"):
        raise UserError(f"priors: {prior} is for the intercept or rate, not for {parameter}.")


def choose_priors(defaults: dict[str, Prior], model: Model) -> dict[str, Prior]:
    require_known(model.priors, defaults, "priors")
    chosen = dict(defaults)
    for parameter in defaults:
        key = next((key for key in keys_covering(parameter) if key in model.priors), None)
        if key is not None:
            prior = parse_prior(model.priors[key], model.kind_of(parameter))
            chosen[parameter] = replace(prior, column=defaults[parameter].column)
            _require_suited(parameter, chosen[parameter])
    return chosen
