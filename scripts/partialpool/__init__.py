"""Partially pooled estimates for grouped data, sampled by Stan and verified analytically."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from partialpool.errors import UserError, VerificationError

if TYPE_CHECKING:
    from partialpool.fitted import Fit, fit

__all__ = ["Fit", "UserError", "VerificationError", "fit"]


def __getattr__(name: str) -> Any:
    """Import the numerical libraries only when `fit` is first used."""
    if name in __all__:
        return getattr(import_module("partialpool.fitted"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
