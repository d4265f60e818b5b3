"""The classical test of whether groups differ, and the extreme that it would choose."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from partialpool.compare.estimators.protocol import Source, Variation
from partialpool.compare.results import Classical

LEVEL = 0.05
_NO_GAIN = 1e-3  # a likelihood-ratio statistic that is 0 but for the error of its maxima


def _mean_square(source: Source) -> float:
    return source.squares / source.df if source.df > 0 else np.nan


def _test(source: Source) -> tuple[float, float]:
    """The statistic and its p-value: chi-square, or F if the source names an error term."""
    if source.df <= 0:
        return np.nan, np.nan
    if source.on_boundary:
        # An even mixture of two chi-squares. It is the limit for one variance (Self and Liang
        # 1987), and errs towards a large p-value for several.
        fewer = chdtrc(source.df - 1, source.squares) if source.df > 1 else 0.0
        p_value = float(fewer + chdtrc(source.df, source.squares)) / 2
        return source.squares, p_value if source.squares > _NO_GAIN else 1.0
    if source.error is None:
        return source.squares, float(chdtrc(source.df, source.squares))
    with np.errstate(all="ignore"):
        ratio = float(np.divide(_mean_square(source), _mean_square(source.error)))
    return ratio, float(fdtrc(source.df, source.error.df, ratio))


def classical_test(variation: Variation) -> Classical:
    first, sources = variation.sources[0], variation.sources
    rows = [(s.name, s.squares, max(s.df, 0), _mean_square(s), *_test(s)) for s in sources]
    for error in dict.fromkeys(s.error for s in sources if s.error and s.error not in sources):
        rows.append((error.name, error.squares, error.df, _mean_square(error), np.nan, np.nan))
    columns = ["source", "sum_squares", "df", "mean_square", "statistic", "p_value"]
    table = pd.DataFrame(rows, columns=columns)
    if all(source.error is None for source in sources):  # they would repeat the statistic
        table[["sum_squares", "mean_square"]] = np.nan
    statistic, p_value = _test(first)
    if np.isnan(p_value):
        note = "These data leave the classical test nothing to compare."
        return Classical(variation.test, table, None, None, (note,))
    excess = 1 - first.df / statistic if statistic > first.df else 0.0
    choice = "none" if p_value < LEVEL else "complete"
    i_squared = excess if variation.has_i_squared else None
    return Classical(variation.test, table, choice, i_squared, variation.notes)
