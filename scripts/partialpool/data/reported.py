"""Estimates as papers print them: with confidence limits, or correlations with their sample sizes.

They are pooled on the scale on which they are nearly normal: a ratio as its log, and a correlation
as Fisher's z (Cochrane Handbook, section 6.3; Borenstein et al. 2009, chapter 6).
"""

from statistics import NormalDist

import numpy as np

from partialpool.arrays import Floats
from partialpool.config.analysis import Reading
from partialpool.data.rows import Rows

_LOPSIDED = 0.25  # the most that an interval's two sides may differ, as a share of its width


def _is_ratio(reading: Reading) -> bool:
    return str(reading.measure).startswith("log_")


def on_analysis_scale(rows: Rows, name: str) -> Floats:
    values = rows.values(name)
    if _is_ratio(rows.reading):
        fault = "is not above 0, as a ratio must be. Give ratios as printed, not their logs."
        rows.refuse(values <= 0, name, fault)
        return np.log(values)
    if rows.reading.measure == "correlation":
        rows.refuse(np.abs(values) >= 1, name, "is not a correlation above -1 and below 1.")
        return np.arctanh(values)
    if rows.reading.measure == "risk_difference":
        fault = "is not a difference of risks, from -1 to 1. For percentages, leave out `measure`."
        rows.refuse(np.abs(values) > 1, name, fault)
    return values


def errors_of_correlations(rows: Rows, name: str) -> Floats:
    n = rows.counts(name)
    rows.refuse(n <= 3, name, "is too few: a correlation's standard error needs 4 subjects.")
    return np.asarray(1 / np.sqrt(n - 3))


def errors_from_limits(rows: Rows) -> Floats:
    keys = rows.reading
    assert keys.ci_lower and keys.outcome and keys.ci_upper
    names = (keys.ci_lower, keys.outcome, keys.ci_upper)
    lower, estimate, upper = scaled = np.array([on_analysis_scale(rows, name) for name in names])
    fault = f"is not below {keys.ci_upper!r}. Correct it, or swap the two columns."
    rows.refuse(lower >= upper, keys.ci_lower, fault)
    fault = f"is not between its limits, {keys.ci_lower!r} and {keys.ci_upper!r}. Correct it."
    rows.refuse((estimate < lower) | (estimate > upper), keys.outcome, fault)
    _require_symmetry(rows, keys.outcome, np.array([rows.values(name) for name in names]), scaled)
    return np.asarray((upper - lower) / (2 * NormalDist().inv_cdf((1 + keys.ci_level) / 2)))


def _imbalance(interval: Floats) -> Floats:
    lower, estimate, upper = interval
    return np.asarray(np.abs(lower + upper - 2 * estimate) / (upper - lower))


def _require_symmetry(rows: Rows, name: str, printed: Floats, scaled: Floats) -> None:
    """Limits give a standard error only if they are the estimate ± a multiple of it."""
    ratio, imbalance = _is_ratio(rows.reading), _imbalance(scaled)
    # Each number may be off by half of the last digit printed in its row.
    error = np.zeros(printed.shape)
    for decimals in range(6, -1, -1):
        error[:, (np.round(printed, decimals) == printed).all(axis=0)] = 0.5 * 10.0**-decimals
    if ratio or rows.reading.measure == "correlation":
        error /= printed if ratio else 1 - printed**2
    uneven = imbalance > np.array([1, 2, 1]) @ error / (scaled[2] - scaled[0]) + 1e-6
    # Narrow intervals on the wrong scale are only a little uneven, but they all are.
    if (printed > 0).all() and rows.reading.measure != "correlation" and uneven.mean() >= 0.5:
        other = _imbalance(printed if ratio else np.log(printed))
        if other.sum() < imbalance.sum() / 3 and uneven.sum() >= 2:
            cause = (
                "as they stand, and not on the log scale, so these are no ratios. Check `measure`."
                if ratio
                else "on the log scale, as a ratio's are. Say which ratio it is, as in "
                "`measure: log_hazard_ratio`."
            )
            rows.refuse(uneven, name, f"has limits that are symmetric about it {cause}")
    scale = " on the log scale" if ratio else ""
    rows.refuse(
        uneven & (imbalance > _LOPSIDED),
        name,
        f"is far from the middle of its limits{scale}, so they give no standard error. Look for "
        "a misprint, and check `measure`. If the limits are exact ones, use the arms' counts.",
    )


def conversion_notes(reading: Reading) -> tuple[str, ...]:
    scale = " on the log scale" if _is_ratio(reading) else ""
    notes = []
    if reading.measure == "correlation":
        notes.append("Correlations are pooled as Fisher's z.")
    if reading.ci_lower:
        level = f"{100 * reading.ci_level:g}%"
        notes.append(f"Standard errors come from the width of the {level} limits{scale}.")
    return tuple(notes)
