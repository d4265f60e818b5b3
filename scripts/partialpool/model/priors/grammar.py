"""Priors as users write them: `normal(0, 5)`, `flat`, `power(-1.5)`."""

import math
import re
from dataclasses import dataclass, field

from partialpool.errors import UserError

# The position of a distribution here is its code in stan/functions/priors.stanfunctions.
ARGUMENTS: dict[str, tuple[str, ...]] = {
    "flat": (),
    "power": ("k",),
    "uniform": ("lower", "upper"),
    "normal": ("mean", "sd"),
    "student_t": ("df", "location", "scale"),
    "cauchy": ("location", "scale"),
    "exponential": ("rate",),
    "gamma": ("shape", "rate"),
    "lognormal": ("log_mean", "sd"),
    "pareto": ("minimum", "shape"),
    "beta": ("a", "b"),
    "lkj": ("eta",),
    # These two say the same whichever category is the reference. See `location_moments`.
    "contrast": ("sd",),
    "averaged": ("mean", "sd"),
}
ALLOWED: dict[str, tuple[str, ...]] = {
    "location": ("flat", "normal", "contrast", "averaged"),
    "positive": tuple(name for name in ARGUMENTS if name not in ("beta", "lkj", "contrast")),
    "probability": ("beta",),
    "correlation": ("lkj",),
}
_MUST_BE_POSITIVE = {"sd", "df", "scale", "rate", "shape", "minimum", "upper", "a", "b", "eta"}


@dataclass(frozen=True)
class Prior:
    name: str
    arguments: tuple[float, ...] = ()
    column: str | None = field(default=None, compare=False)  # if it is of a category's coefficient
    centred: bool = False  # whether it holds at the centre of the data: see priors/centring.py

    def __str__(self) -> str:
        numbers = ", ".join(repr(float(value)).removesuffix(".0") for value in self.arguments)
        return "centred " * self.centred + (f"{self.name}({numbers})" if numbers else self.name)

    @property
    def proper(self) -> bool:
        return self.name not in ("flat", "power")

    @property
    def bounds(self) -> tuple[float, float]:
        """The support, when this is the prior of a positive parameter."""
        if self.name == "uniform":
            return max(self.arguments[0], 0.0), self.arguments[1]
        return (self.arguments[0] if self.name == "pareto" else 0.0), math.inf


def _usage(name: str) -> str:
    return f"{name}({', '.join(ARGUMENTS[name])})" if ARGUMENTS[name] else name


def parse_prior(text: str, kind: str) -> Prior:
    """Read the prior of a parameter of this kind (a key of ALLOWED)."""
    bare = re.sub(r"^\s*centred\s+", "", text)
    match = re.fullmatch(r"\s*(\w+)\s*(?:\((.*)\))?\s*", bare)
    if not match or match[1] not in ALLOWED[kind]:
        choices = ", ".join(map(_usage, ALLOWED[kind]))
        raise UserError(f"{text!r} is not a prior for a {kind} parameter. Use one of: {choices}.")
    name, listed = match[1], (match[2] or "").strip()
    misuse = UserError(f"{text!r} must be written {_usage(name)}, with finite numbers.")
    try:
        values = tuple(map(float, listed.split(","))) if listed else ()
    except ValueError:
        raise misuse from None
    if len(values) != len(ARGUMENTS[name]) or not all(map(math.isfinite, values)):
        raise misuse
    for argument, value in zip(ARGUMENTS[name], values, strict=True):
        if argument in _MUST_BE_POSITIVE and value <= 0:
            raise UserError(f"In {text!r}, {argument} must be above 0.")
    if name == "uniform" and values[0] >= values[1]:
        raise UserError(f"In {text!r}, lower must be below upper.")
    if bare != text and kind == "location" and name != "normal":
        raise UserError(f"In {text!r}, a centred prior of a coefficient must be normal.")
    return Prior(name, values, centred=bare != text)
