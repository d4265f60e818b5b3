"""Whether the rows of a group vary more than binomial or Poisson counts would.

Each group gets its own rate, and the covariates their coefficients, by maximum likelihood. With r a
row's residual and v its variance, the score statistic for extra variation is

    S = Σ r² − (1 − 2p) r,   with p the row's risk, or 0 for Poisson counts

(Dean 1992, "Testing for overdispersion in Poisson and binomial regression models"). Fitting a
group's rate leaves its residuals the covariance C = diag(v) − vv'/Σv, so S has mean Σ trace(C) and
variance near 2 Σ trace(C²). Its p-value is that of the gamma distribution with those two moments.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincc

from partialpool.arrays import BLOCK, Floats, blocks, sum_by
from partialpool.model.design import Design
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.model.one_factor import one_factor_parts

# Missing extra variation makes groups stand out falsely, while allowing for none that is there
# only widens the intervals a little. So the test asks for less evidence than the usual 5%.
LEVEL = 0.1
LEAST_RATIO = 1.05  # less than this moves no answer, however sure very many rows make it


@dataclass(frozen=True)
class Overdispersion:
    ratio: float  # of the rows' variance to the binomial's or the Poisson's
    p_value: float
    inverse_dispersion: float  # by the method of moments; it may be negative

    @property
    def is_called_for(self) -> bool:
        return self.p_value < LEVEL and self.ratio > LEAST_RATIO


def _fit_own_rates(data: Design, likelihood: CountLikelihood, rates: Floats) -> tuple[Floats, int]:
    """Each row's linear predictor, and the rank of the covariates within groups."""
    group, covariates, rank = data.group, data.covariate_matrix(), 0
    linear = likelihood.link(rates)[group]
    linear += 0 if data.offset is None else data.offset - data.offset.mean()
    for _ in range(30):
        mean, variance = likelihood.moments(linear, data.size)
        scores, totals = data.outcome - mean, sum_by(group, variance, len(rates)).clip(1e-300)
        centres = sum_by(group, covariates * variance[:, None], len(rates)) / totals[:, None]
        within = covariates - centres[group]
        units = np.sqrt(variance @ covariates**2).clip(1e-150)
        information = within.T @ (variance[:, None] * within) / np.outer(units, units)
        values, vectors = np.linalg.eigh(information)
        axes, rank = vectors[:, values > 1e-10] / units[:, None], int((values > 1e-10).sum())
        step = within @ (axes @ (scores @ within @ axes / values[values > 1e-10]))
        step += (sum_by(group, scores, len(rates)) / totals)[group]
        linear = linear + step / max(1, np.abs(step).max() / 2)
        if step @ scores < 1e-4:
            break
    return linear, rank


def has_counts(data: Design, likelihood: CountLikelihood) -> bool:
    """Whether any row goes beyond 0 and 1."""
    return bool((data.size if likelihood.has_trials else data.outcome).max() > 1)


def measure_overdispersion(data: Design, likelihood: CountLikelihood) -> Overdispersion | None:
    """None if no group's rows can show it: single rows, yes/no rows, or no events."""
    if not has_counts(data, likelihood):
        return None
    parts = one_factor_parts(data) if data.coding else [data]
    if not (scores := [own for part in parts if (own := _score(part, likelihood))]):
        return None
    statistic, expected, spread, variance, inflated = np.sum(scores, axis=0)
    ratio, shape = max(float(statistic / expected), 0.0), expected**2 / spread
    inverse = (ratio - 1) * variance / max(inflated, 1e-300)
    return Overdispersion(ratio, float(gammaincc(shape, shape * ratio)), float(inverse))


def _score(data: Design, likelihood: CountLikelihood) -> tuple[float, ...] | None:
    """S, its mean and its variance; the rows' total variance, and what 1/dispersion multiplies in
    that. All of them add up over separate rows."""
    count = data.group_count
    if data.row_count == count:
        return None
    totals, sizes = (sum_by(data.group, values, count) for values in (data.outcome, data.size))
    rates = totals / np.where(sizes > 0, sizes, 1)
    informed, is_sized = (rates > 0) & (rates < likelihood.largest_mean), data.size.all()
    informed &= np.bincount(data.group if is_sized else data.group[data.size > 0], None, count) > 1
    if not informed.any():
        return None
    if not (informed.all() and is_sized):
        data = data.take(np.flatnonzero(informed[data.group] & (data.size > 0)))
    rates, linear, rank = np.where(informed, rates, 0.5), None, 0
    if data.covariates or data.offset is not None:
        linear, rank = _fit_own_rates(data, likelihood, rates)
    df = data.row_count - int(informed.sum())
    if df <= rank:
        return None
    statistic, inflated, (first, second, third) = _sums(data, likelihood, rates, linear)
    share = second / first.clip(1e-300)
    trace, of_square = first - share, second - 2 * third / first.clip(1e-300) + share**2
    if likelihood.has_trials:  # given its total, a group's rows are drawn without replacement
        trace *= sizes / (sizes - 1).clip(1)
    expected, spread = trace.sum() * (1 - rank / df), 2 * of_square.sum() * (1 - rank / df)
    return statistic, expected, spread, first.sum(), inflated


def _sums(
    data: Design, likelihood: CountLikelihood, rates: Floats, linear: Floats | None
) -> tuple[float, float, Floats]:
    """S; what 1/dispersion multiplies in the rows' total variance; and by group Σv, Σv² and Σv³.

    Without `linear`, each row has its group's rate. Blocks of rows stay in the processor's cache.
    """
    levels, powers = likelihood.link(rates), np.zeros((3, len(rates)))
    statistic = inflated = 0.0
    for rows in blocks(data.row_count, 1, max(BLOCK // 4, len(rates))):
        group, size = data.group[rows], data.size[rows]
        mean, variance = likelihood.moments(levels[group] if linear is None else linear[rows], size)
        residuals, squares = data.outcome[rows] - mean, variance * variance
        statistic += float(residuals @ residuals)
        if likelihood.has_trials:
            statistic -= float((1 - 2 * mean / size) @ residuals)
        inflated += float(variance @ (size - 1 if likelihood.has_trials else mean))
        powers += [sum_by(group, v, len(rates)) for v in (variance, squares, squares * variance)]
    return statistic, inflated, powers
