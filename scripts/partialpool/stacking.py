"""The tables of all of an analysis's fits, as one."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy

import numpy as np
import pandas as pd

from partialpool.record import FitRecord
from partialpool.results import SUMMARY_COLUMNS, Tables


def stack(
    fits: Iterable[FitRecord], by: Sequence[str], table: Callable[[FitRecord], pd.DataFrame | None]
) -> pd.DataFrame:
    """Each fit's table, if it has one, with the `by` columns first. Only a header if none has."""
    return _stacked(
        [(f.outcome.key, own.copy()) for f in fits if (own := table(f)) is not None], by
    )


def stack_tables(
    fits: Iterable[FitRecord], by: Sequence[str], tables: Callable[[FitRecord], Tables | None]
) -> Tables:
    """Both tables of a route or an answer, from one visit to each fit."""
    # Copies, so that the files behind thousands of fits do not all stay open.
    found = [(fit.outcome.key, deepcopy(own)) for fit in fits if (own := tables(fit))]
    return Tables(
        population=_stacked([(key, own.population) for key, own in found], by),
        groups=_stacked([(key, own.groups) for key, own in found], by),
    )


def _stacked(
    pairs: list[tuple[tuple[str, ...] | None, pd.DataFrame]], by: Sequence[str]
) -> pd.DataFrame:
    if not pairs:
        return pd.DataFrame(columns=["parameter", *SUMMARY_COLUMNS])
    stacked = pd.concat([own for _, own in pairs], ignore_index=True)
    lengths = [len(own) for _, own in pairs]
    for place, name in enumerate(by):
        values = np.array([key and key[place] for key, _ in pairs], dtype=object).repeat(lengths)
        while name in stacked.columns:
            name = f"by_{name}"
        stacked.insert(place, name, pd.Series(values, dtype="str"))
    return stacked


# Each published table of one fit, by the stem of its file. A fit that failed first has none.
PUBLISHED: dict[str, Callable[[FitRecord], pd.DataFrame | None]] = {
    "groups": lambda fit: fit.answer.groups if fit.answer else None,
    "population": lambda fit: fit.answer.population if fit.answer else None,
    "effects": lambda fit: fit.effects.table if fit.effects else None,
    "pooling": lambda fit: fit.pooling.table if fit.pooling else None,
    "predictions": lambda fit: fit.findings.predictions if fit.findings else None,
}
