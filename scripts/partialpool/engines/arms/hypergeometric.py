"""Fisher's noncentral hypergeometric distribution: the treated arm's events, given the total.

    P(a) ∝ C(n₁, a) C(n₀, m − a) ψ^a,    for m events in all and an odds ratio ψ

(Stijnen, Hamza and Özdemir 2010). Log odds ratios have shape (values, comparisons).
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammaln

from partialpool.arrays import Floats
from partialpool.model.arms import Arms

_SDS = 8  # counts further from the mode than this many sds are left out of the sums


def _log_weight(a: Floats, n1: float, n0: float, m: float) -> Floats:
    """log C(n₁, a) C(n₀, m − a), less a constant."""
    return np.asarray(-sum(gammaln(cell + 1) for cell in (a, n1 - a, m - a, n0 - m + a)))


def _near_mode(n1: float, n0: float, m: float, log_ratio: Floats) -> Floats:
    """For each odds ratio, a run of counts that holds all but a negligible probability."""
    least, most = max(0, m - n0), min(n1, m)
    # The count is a sum of (most − least) Bernoulli variables, so its variance is at most a
    # quarter of that. Its mode is next to the root of ψ(n₁ − a)(m − a) = a(n₀ − m + a).
    width = min(most - least, 2 * np.ceil(_SDS * np.sqrt(most - least) / 2))
    ratio = np.exp(log_ratio.clip(-25, 25))
    root = np.sqrt(
        (ratio * (n1 - m)) ** 2 + 2 * ratio * (n1 * n0 + m * (n1 + n0 - m)) + (n0 - m) ** 2
    )
    mode = 2 * ratio * n1 * m / (ratio * (n1 + m) + n0 - m + root)
    first = np.round(mode - width / 2).clip(least, most - width)
    return np.asarray(first[:, None] + np.arange(width + 1))


def _distributions(arms: Arms, log_ratios: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """By comparison: the likely counts, their probabilities, and the observed one's logarithm."""
    for (a, c), (n1, n0), log_ratio in zip(arms.events.T, arms.trials.T, log_ratios.T, strict=True):
        m = a + c
        counts = _near_mode(n1, n0, m, log_ratio)
        first, k = counts[:, 0], counts[:, :-1]
        steps = np.log((n1 - k) * (m - k) / ((k + 1) * (n0 - m + k + 1))) + log_ratio[:, None]
        log_weights = np.column_stack([np.zeros(len(k)), steps.cumsum(axis=1)])
        top = log_weights.max(axis=1)
        weights = np.exp(log_weights - top[:, None])
        total = weights.sum(axis=1)
        observed = _log_weight(a, n1, n0, m) - _log_weight(first, n1, n0, m)
        observed += (a - first) * log_ratio - top
        yield counts, weights / total[:, None], observed - np.log(total)


def log_probability(arms: Arms, log_ratios: Floats) -> Floats:
    return np.column_stack([observed for _, _, observed in _distributions(arms, log_ratios)])


def mid_p_below(arms: Arms, log_ratios: Floats) -> Floats:
    """The probability of fewer events in the treated arm, plus half that of as many."""
    each = zip(arms.events[0], _distributions(arms, log_ratios), strict=True)
    return np.column_stack([(p * (1 + np.sign(a - k)) / 2).sum(axis=1) for a, (k, p, _) in each])


def draw_events(arms: Arms, log_ratios: Floats, rng: np.random.Generator) -> Floats:
    """Both arms' events, with the totals of `arms`. The shape is (2, values, comparisons)."""
    treated = np.column_stack(
        [
            counts[:, 0] + (p.cumsum(axis=1)[:, :-1] < rng.uniform(size=(len(p), 1))).sum(axis=1)
            for counts, p, _ in _distributions(arms, log_ratios)
        ]
    )
    return np.stack([treated, arms.events.sum(axis=0) - treated])
