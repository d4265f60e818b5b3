"""Whether chains can be trusted, by ArviZ's diagnostics."""

import numpy as np
import pandas as pd
lazy from arviz_stats.base import array_stats

from partialpool.arrays import Floats
from partialpool.results import Check

R_HAT_LIMIT = 1.01
ESS_LIMIT = 400


def _by_chain(draws: Floats, chains: int) -> Floats:
    return np.ascontiguousarray(draws.T).reshape(draws.shape[1], chains, -1)


def ess_of_means(draws: Floats, chains: int) -> Floats:
    """For each column. Antithetic chains may exceed their number of draws.

    ArviZ's estimate, but for all columns at once, which takes half the time: draws / (2 Σ ρ − 1),
    over the autocorrelations ρ of the half chains. They are summed in pairs while those are
    positive, and no pair may exceed the one before (Vehtari et al. 2021, section 3.2).
    """
    whole = _by_chain(draws, chains)
    length = whole.shape[2] // 2
    halves = np.concatenate([whole[..., :length], whole[..., -length:]], axis=1)
    means, count = halves.mean(axis=2), 2 * chains * length
    spectra = np.fft.rfft(halves - means[..., None], 2 * length)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    covariances = np.fft.irfft(power)[:, : (length - 1) // 2 * 2] / length
    with np.errstate(all="ignore"):
        within = covariances[:, :1] * length / (length - 1)
        total = covariances[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
        rho = 1 - (within - covariances) / total
    rho[:, 0] = 1
    pairs = rho[:, ::2] + rho[:, 1::2]
    pairs[:, -1] = 0
    end = (pairs > 0).argmin(axis=1)
    time = 2 * np.minimum.accumulate(pairs, axis=1).clip(0).sum(axis=1) - 1
    time += rho[np.arange(len(rho)), 2 * end].clip(0)
    return np.asarray(np.nan_to_num(count / time.clip(1 / np.log10(count)), nan=len(draws)))


def diagnose(names: list[str], draws: Floats, chains: int) -> pd.DataFrame:
    """A row for each column of draws."""
    # ArviZ takes draws that span less than 1e-15 for constant, whatever their unit.
    ranges = np.ptp(draws, axis=0)
    arranged = _by_chain(draws / np.exp2(np.frexp(ranges)[1]), chains)
    # R-hat splits each chain in two, but ArviZ wants at least two to start from.
    halves = arranged[..., : arranged.shape[-1] // 2 * 2].reshape(len(names), 2 * chains, -1)
    with np.errstate(all="ignore"):
        return pd.DataFrame(
            {
                "parameter": names,
                "r_hat": array_stats.rhat(arranged if chains > 1 else halves),
                "ess_bulk": array_stats.ess(arranged, method="bulk"),
                "ess_tail": array_stats.ess(arranged, method="tail", prob=(0.05, 0.95)),
            }
        )


def diagnostic_checks(diagnostics: pd.DataFrame, statistics: dict[str, Floats]) -> list[Check]:
    checks = []
    if "diverging" in statistics:
        count = int(statistics["diverging"].sum())
        detail = f"{count:,} of {len(statistics['diverging']):,} transitions diverged."
        checks.append(Check("divergences", "diagnostic", count, 0, count == 0, detail))
    r_hat = diagnostics["r_hat"].fillna(np.inf).to_numpy()
    worst = diagnostics["parameter"].iloc[r_hat.argmax()]
    detail = f"The largest R-hat is {r_hat.max():.4f}, for {worst}; it must be below {R_HAT_LIMIT}."
    passed = bool(r_hat.max() < R_HAT_LIMIT)
    checks.append(Check("r_hat", "diagnostic", float(r_hat.max()), R_HAT_LIMIT, passed, detail))
    for column, words in (("ess_bulk", "bulk"), ("ess_tail", "tail")):
        ess = diagnostics[column].fillna(0).to_numpy()
        least, worst = float(ess.min()), diagnostics["parameter"].iloc[ess.argmin()]
        detail = (
            f"The smallest {words} effective sample size is {least:,.0f}, for {worst}; "
            f"it must be at least {ESS_LIMIT}."
        )
        checks.append(Check(column, "diagnostic", least, ESS_LIMIT, least >= ESS_LIMIT, detail))
    return checks
