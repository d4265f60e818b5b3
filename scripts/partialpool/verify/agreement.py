"""Whether a sampler and the analytic route agree, to within their stated errors.

Each comparison is a z-score, and one limit holds for all of them together.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from partialpool.arrays import Floats, Ints
from partialpool.engines.protocol import Engine
from partialpool.model.draws import stacked
from partialpool.results import (
    PROBABILITIES,
    QUANTILE_COLUMNS,
    SUMMARY_COLUMNS,
    Accuracy,
    Check,
    Sample,
    Solution,
    Verdict,
)
from partialpool.tabulation import population_draws
from partialpool.verify.audit.formulas.identity import audit_formula
from partialpool.verify.audit.identity import audit
from partialpool.verify.diagnostics import diagnostic_checks, ess_of_means

FALSE_ALARM_RATE = 3e-4  # per run of the sampler, if the z-scores were exactly normal
_STABLE_KURTOSIS = 20  # past it, a sample's mean is far from normal; its sd, past half of it
_ERROR_LIMIT = {"quadrature": 0.005, "importance sampling": 0.02}  # in posterior sds
_EDGE_LIMIT = {"quadrature": 1e-4, "importance sampling": 0.01}
_EFFECTIVE_SHARE_LIMIT = 0.05

_SETS = {
    "hyperparameters": "the population's parameters",
    "sampled_groups": "the groups that the sampler drew itself",
    "all_groups": "the means of all groups",
}


def z_limit(rate: float, comparisons: int) -> float:
    """Bonferroni's limit for one set of comparisons, if all sets together may pass theirs at this
    rate by chance. Each gets an equal share, so many groups do not blunt the other checks."""
    return float(-ndtri(rate / len(_SETS) / comparisons / 2))


def _impossible_rows(rows: Floats) -> int:
    """Rows whose mean, sd and quantiles belong to no distribution.

    By Cantelli's inequality, the quantile at p lies between mean − sd √((1 − p)/p) and
    mean + sd √(p/(1 − p)). This holds even in the long tails that no sample can check.
    """
    mean, sd, quantiles = np.hsplit(rows, [1, 2])
    odds = PROBABILITIES / (1 - PROBABILITIES)
    gaps = quantiles - mean
    reach = 1.05 * sd * np.sqrt(np.where(gaps > 0, odds, 1 / odds))
    return int((np.abs(gaps) > reach + 1e-12 * np.abs(mean) + 1e-150).any(axis=1).sum())


def _accuracy_checks(accuracy: Accuracy, solution: Solution) -> list[Check]:
    def at_most(name: str, value: float, limit: float, words: str) -> Check:
        detail = f"{words.format(f'{value:.2g}')}; the limit is {limit:g}."
        return Check(name, "accuracy", float(value), limit, bool(value <= limit), detail)

    method, tables = accuracy.method, solution.tables
    error = max(accuracy.error, accuracy.cdf_error)
    rows = np.vstack([t[SUMMARY_COLUMNS].to_numpy() for t in (tables.population, tables.groups)])
    unsolved = int(np.isnan(rows[:, 2:]).sum())
    checks = [
        at_most(
            "analytic_error",
            error,
            _ERROR_LIMIT[method],
            f"The error of the {method} is {{}} posterior sds",
        ),
        at_most("analytic_complete", unsolved, 0, "The analytic route left {} quantiles unsolved"),
        at_most(
            "analytic_consistent",
            _impossible_rows(rows),
            0,
            "In {} rows the mean and sd contradict the quantiles",
        ),
    ]
    if method == "quadrature":
        words = "The share of the posterior at the edge of the grid is {}"
        return [*checks, at_most("edge_mass", accuracy.edge_mass, _EDGE_LIMIT[method], words)]
    words = "The heaviest importance weight is {} of the total"
    share, limit = accuracy.effective_share, _EFFECTIVE_SHARE_LIMIT
    detail = f"The importance weights are worth {share:.1%} of their nodes; {limit:.0%} is needed."
    return [
        *checks,
        at_most("heaviest_weight", accuracy.edge_mass, _EDGE_LIMIT[method], words),
        Check("effective_weights", "accuracy", share, limit, share >= limit, detail),
    ]


class _Rows(NamedTuple):
    """The comparisons of one statistic, at these rows of a table."""

    at: Ints
    statistic: str
    analytic: Floats
    sampled: Floats
    error: Floats


def _comparisons(table: pd.DataFrame, parts: list[_Rows]) -> pd.DataFrame:
    places, statistics, *numbers = zip(*parts, strict=True)
    at, (analytic, sampled, error) = np.concatenate(places), map(np.concatenate, numbers)
    with np.errstate(all="ignore"):
        z = np.where(sampled == analytic, 0, (sampled - analytic) / error)
    return pd.DataFrame(
        {
            "parameter": table["parameter"].array[at],
            "group": table["group"].array[at] if "group" in table else "",
            "statistic": np.repeat(statistics, list(map(len, places))),
            "analytic": analytic,
            "sampled": sampled,
            "z": np.where(np.isnan(z), np.inf, z),
        }
    )


def _compare_draws(
    table: pd.DataFrame, kurtosis: Floats, draws: Floats, chains: int, accuracy: Accuracy
) -> pd.DataFrame:
    """The share of draws below each analytic quantile and, where they are stable, mean and sd."""
    parts, rows = [], np.arange(len(table))
    cdf_error = max(accuracy.cdf_error, 0.4 * accuracy.error)
    for column in QUANTILE_COLUMNS:
        p = float(column[1:]) / 100  # what the heading promises, not what was solved for
        quantile = table[column].to_numpy()
        # Draws that round to the quantile itself, as rates next to 0 or 1 do, lie on either side.
        rounding = 4 * np.spacing(np.abs(quantile)) + 1e-290
        below = draws < quantile - rounding
        share = np.clip(p, below.mean(axis=0), (draws <= quantile + rounding).mean(axis=0))
        variance = p * (1 - p) * (1 / ess_of_means(below * 1.0, chains) + 4 * cdf_error**2)
        wanted = np.full(len(table), p)
        parts.append(_Rows(rows, f"share below {column}", wanted, share, np.sqrt(variance)))
    mean, sd = table["mean"].to_numpy(), table["sd"].to_numpy()
    with np.errstate(all="ignore"):
        standard = (draws - mean) / sd
        squares = standard**2
        fourth = np.maximum(kurtosis, (squares**2).mean(axis=0) / squares.mean(axis=0) ** 2)
    stable = (fourth < _STABLE_KURTOSIS) & (sd > 1e3 * np.spacing(np.abs(mean)))
    if stable.any():
        error = np.sqrt(1 / ess_of_means(standard[:, stable], chains) + accuracy.error**2)
        sampled = (mean + sd * standard.mean(axis=0))[stable]
        parts.append(_Rows(rows[stable], "mean", mean[stable], sampled, sd[stable] * error))
    stable &= fourth < _STABLE_KURTOSIS / 2
    if stable.any():
        squares = squares[:, stable]
        variance = np.maximum(fourth[stable] - 1, 0.5) / 4 / ess_of_means(squares, chains)
        error = np.sqrt(variance + accuracy.error**2 * np.maximum((fourth[stable] - 1) / 4, 1))
        sampled = sd[stable] * np.sqrt(squares.mean(axis=0))
        parts.append(_Rows(rows[stable], "sd", sd[stable], sampled, sd[stable] * error))
    return _comparisons(table, parts)


def _compare_all_groups(sample: Sample, solution: Solution) -> pd.DataFrame:
    """Only summaries are kept of these draws, so the slowest parameter's ESS stands for theirs."""
    table = solution.tables.groups
    mean, sd = table["mean"].to_numpy(), table["sd"].to_numpy()
    stable = (solution.kurtosis["groups"] < _STABLE_KURTOSIS) & (
        sd > 1e3 * np.spacing(np.abs(mean))
    )
    ess = min(sample.group_draw_count, sample.diagnostics["ess_bulk"].min())
    error = sd * np.sqrt(1 / ess + solution.accuracy.error**2)
    sampled = sample.tables.groups["mean"].to_numpy()
    at = np.flatnonzero(stable)
    return _comparisons(table, [_Rows(at, "mean", mean[at], sampled[at], error[at])])


def _agreement(name: str, rows: pd.DataFrame, limit: float) -> Check:
    worst = rows.iloc[rows["z"].abs().to_numpy().argmax()]
    size = float(abs(worst["z"]))
    subject = f"{worst['parameter']} of {worst['group']}" if worst["group"] else worst["parameter"]
    detail = (
        f"The sampler and the analytic solution {'agree' if size <= limit else 'disagree'} on "
        f"{_SETS[name]}. The largest of {len(rows):,} differences is {size:.1f} Monte Carlo "
        f"standard errors, against a limit of {limit:.1f}: {subject}, {worst['statistic']}, "
        f"sampled {worst['sampled']:.6g} and analytic {worst['analytic']:.6g}."
    )
    return Check(name, "agreement", size, limit, size <= limit, detail)


def verify(engine: Engine, sample: Sample, solution: Solution) -> Verdict:
    tables, kurtosis, accuracy = solution.tables, solution.kurtosis, solution.accuracy
    hyper = stacked(population_draws(engine, sample.state), list(tables.population["parameter"]))
    spot_rows, spot_draws = sample.spot, sample.spot_draws
    spot_table, spot_kurtosis = tables.groups.iloc[spot_rows], kurtosis["groups"][spot_rows]
    sets = {
        "hyperparameters": _compare_draws(
            tables.population, kurtosis["population"], hyper, sample.chains, accuracy
        ),
        "sampled_groups": _compare_draws(
            spot_table, spot_kurtosis, spot_draws, sample.chains, accuracy
        ),
        "all_groups": _compare_all_groups(sample, solution),
    }
    agreement = [
        _agreement(name, rows, z_limit(FALSE_ALARM_RATE, len(rows)))
        for name, rows in sets.items()
        if len(rows)
    ]
    checks = (
        *diagnostic_checks(sample.diagnostics, sample.statistics),
        *_accuracy_checks(accuracy, solution),
        *agreement,
        (audit_formula if engine.model.formula else audit)(engine, solution),
    )
    comparisons = pd.concat(
        [rows.assign(check=name) for name, rows in sets.items()], ignore_index=True
    )
    return Verdict(checks, comparisons, sample.notes)
