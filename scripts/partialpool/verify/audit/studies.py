"""Two-arm studies' effects and standard errors, from the textbook formulas.

Borenstein, Hedges, Higgins and Rothstein (2009), Introduction to Meta-Analysis, chapters 4 and 5.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln

from partialpool.arrays import Floats

Keys = dict[str, Any]


def study_rows(
    frame: pd.DataFrame, keys: Keys, study: str
) -> tuple[pd.DataFrame, Floats, Floats, Floats | None]:
    """A row for each comparison, with the study's label and covariates; its effect; its se; and,
    unless the normal approximation was asked for, its counts a, n₁, c and n₀ as four rows."""
    if keys["arm"]:
        studies = frame.groupby(study, observed=True).first().reset_index()
        treated, control = (arm.reindex(studies[study]) for arm in _from_long(frame, keys, study))
    else:
        studies = frame
        treated, control = (
            pd.DataFrame({role: frame[name] for role, name in keys[arm].items() if name})
            for arm in ("treated", "control")
        )
    with np.errstate(all="ignore"):
        formulas = _of_counts if "events" in treated else _of_means
        effect, variance = (each.to_numpy() for each in formulas(keys["measure"], treated, control))
    usable = np.isfinite(effect + variance) & (variance > 0)
    described = studies[[study, *keys["covariates"]]]
    counts = None
    if "events" in treated and keys["likelihood"] != "normal":
        counts = np.array([treated.events, treated.trials, control.events, control.trials])
        counts = counts[:, usable].round().astype(np.float64)
    return described[usable], effect[usable], np.sqrt(variance[usable]), counts


def _from_long(frame: pd.DataFrame, keys: Keys, study: str) -> list[pd.DataFrame]:
    arm, arms = keys["arm"], []
    is_control = frame[arm["column"]] == arm["control"]
    is_treated = ~is_control if arm["treated"] is None else frame[arm["column"]] == arm["treated"]
    for rows in (frame[is_treated], frame[is_control]):
        y = rows[keys["outcome"] or keys["successes"] or keys["events"]]
        size = keys["trials"] or keys["n"]
        n = rows[size] if size else pd.Series(1.0, rows.index)

        def total(values: pd.Series[float], rows: pd.DataFrame = rows) -> pd.Series[float]:
            return values.groupby(rows[study], observed=True).sum()

        if "mean" not in keys["measure"]:
            arms.append(pd.DataFrame({"events": total(y), "trials": total(n)}))
            continue
        mean = total(n * y) / total(n)
        squares = n * (y - mean[rows[study]].to_numpy()) ** 2
        if keys["sd"]:
            squares += (n - 1).clip(lower=0) * rows[keys["sd"]] ** 2
        sd = (total(squares) / (total(n) - 1).clip(lower=1)) ** 0.5
        if not size and keys["measure"] == "mean_difference":
            sd = sd.where(total(n) > 1)  # one subject gives no sd of their own
        arms.append(
            pd.DataFrame({"mean": mean, "sd": sd.mask(sd <= 1e-14 * mean.abs(), 0), "n": total(n)})
        )
    return arms


def _of_counts(measure: str, treated: pd.DataFrame, control: pd.DataFrame) -> tuple[Any, Any]:
    cells = [treated.events, treated.trials - treated.events]
    cells += [control.events, control.trials - control.events]
    half = 0.5 * (pd.concat(cells, axis=1) == 0).any(axis=1)
    a, b, c, d = ((cell + half).where(treated.trials * control.trials > 0) for cell in cells)
    if measure == "log_odds_ratio":
        return np.log(a * d / (b * c)), 1 / a + 1 / b + 1 / c + 1 / d
    p, q = a / (a + b), c / (c + d)
    if measure == "log_risk_ratio":
        return np.log(p / q), (1 - p) / a + (1 - q) / c
    return p - q, p * (1 - p) / (a + b) + q * (1 - q) / (c + d)


def _of_means(measure: str, treated: pd.DataFrame, control: pd.DataFrame) -> tuple[Any, Any]:
    total = (treated.n + control.n).where(treated.n * control.n > 0)
    difference = (treated["mean"] - control["mean"]).where(total > 3)
    if measure == "mean_difference":
        return difference, treated.sd**2 / treated.n + control.sd**2 / control.n
    df = total - 2
    pooled = ((treated.n - 1) * treated.sd**2 + (control.n - 1) * control.sd**2) / df
    g = difference / pooled**0.5 * np.exp(gammaln(df / 2) - gammaln((df - 1) / 2)) / (df / 2) ** 0.5
    return g, total / (treated.n * control.n) + g**2 / (2 * total)
