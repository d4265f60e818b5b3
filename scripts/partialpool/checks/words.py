"""Pieces of the checks' sentences."""

from collections.abc import Sequence


def listed(items: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
