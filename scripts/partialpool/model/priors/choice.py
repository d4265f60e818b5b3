"""Which prior each parameter gets: the user's most specific key, or else the default."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import replace

from partialpool.errors import UserError
from partialpool.model.description import Model
from partialpool.model.priors.grammar import Prior, parse_prior

_LEVELS = ("mu", "mu[intercept]", "rate", "coef[intercept]")


def keys_covering(parameter: str, prior: Prior) -> list[str]:
    """`coef[type=urgent]` is covered by itself, then `coef[type]`, then `coef`."""
    column = [f"coef[{prior.column}]"] if prior.column else []
    return [parameter, *column, parameter.partition("[")[0]]


def require_known(keys: Iterable[str], priors: Mapping[str, Prior], section: str) -> None:
    valid = sorted({key for pair in priors.items() for key in keys_covering(*pair)})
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
    if prior.name == "averaged" and parameter not in _LEVELS:
        raise UserError(f"priors: {prior} is for the intercept or rate, not for {parameter}.")


def choose_priors(defaults: dict[str, Prior], model: Model) -> dict[str, Prior]:
    require_known(model.priors, defaults, "priors")
    chosen = dict(defaults)
    for parameter, default in defaults.items():
        key = next((key for key in keys_covering(parameter, default) if key in model.priors), None)
        if key is not None:
            prior = parse_prior(model.priors[key], model.kind_of(parameter))
            chosen[parameter] = replace(prior, column=default.column)
            if prior.centred and not model.formula:
                raise UserError(f"priors: {prior} needs a formula. Leave out the word centred.")
            _require_suited(parameter, chosen[parameter])
    return chosen
