"""Threads, memory and run time on a cluster. They follow the data's size and grow on retry."""

import math
from dataclasses import dataclass
from pathlib import Path

from partialpool.config import Analysis
from partialpool.engines.choice import choose_engine

BYTES_PER_ROW = 12  # of a narrow CSV file, so that rows are overestimated
PACKED = dict.fromkeys((".gz", ".zip", ".xz", ".parquet", ".feather", ".xlsx", ".xlsm", ".xlsb"), 6)
PACKED |= {".xls": 2, ".ods": 20}
MOST_THREADS = 4  # so that every job fits a small node
_SMALL_FIT, LARGE_FIT = 5_000, 50_000  # rows
# About 16,000 draws in single precision, held twice while they are joined; and the same for the
# most values that engines/multilevel/integration.py keeps.
_MB_PER_EFFECT, _MOST_EFFECTS_MB = 0.13, 3200


@dataclass(frozen=True)
class Appetite:
    mem_mb: int
    minutes: int
    minutes_per_million_rows: float
    minutes_per_further_fit: float


ORDINARY = Appetite(
    mem_mb=1500, minutes=10, minutes_per_million_rows=3, minutes_per_further_fit=0.01
)
FITTING = Appetite(
    mem_mb=2000, minutes=20, minutes_per_million_rows=10, minutes_per_further_fit=0.5
)
STUDYING = Appetite(
    mem_mb=2500, minutes=60, minutes_per_million_rows=600, minutes_per_further_fit=0.5
)


def estimated_rows(analysis: Analysis, data: Path | None) -> float:
    if plan := analysis.simulate and not analysis.data and analysis.simulation_plan():
        is_summed = analysis.model in ("binomial", "poisson")
        return math.prod(plan.groups) * (1 if is_summed else plan.size)
    if data is None:
        return 0
    files = [file for file in (data, *data.glob("**/*")) if file.is_file()]  # none, if not yet made
    return sum(f.stat().st_size * PACKED.get(f.suffix.lower(), 1) for f in files) / BYTES_PER_ROW


def threads(step: str, analysis: Analysis, rows: float, is_busy: bool) -> int:
    """`is_busy` says that other analyses can fill the cores, which they do with less waste."""
    if step in ("posterior", "joint", "metropolis") and analysis.by:
        return MOST_THREADS  # they share out the fits
    if analysis.by:
        return 1  # batches do the work
    if is_busy and rows < _SMALL_FIT and not analysis.formula and step != "joint":
        return 1
    if step in ("sample", "joint"):
        return min(analysis.sampler.chains, MOST_THREADS)
    if step == "analytic":
        # A small fit with closed forms is over at once, and leaves the cores to other jobs.
        module = choose_engine(analysis.description()).module
        is_latent = module.startswith("latent.") or module.endswith(".latent")
        return MOST_THREADS if is_latent or rows > LARGE_FIT else 1
    if step == "verify":  # it seldom samples, so only a large fit is worth keeping cores for
        return threads("sample", analysis, rows, is_busy) if rows > LARGE_FIT else 1
    return 2 if step in ("figures", "report") else 1


def batch_threads(step: str, rows: int, fits: int) -> int:
    """Small fits go quickest a core each."""
    is_fitting = step in ("sample", "analytic", "verify")
    return MOST_THREADS if is_fitting and rows / fits > LARGE_FIT else 1


def memory_mb(appetite: Appetite, rows: float, workers: int, attempt: int, extra: int = 0) -> int:
    first = appetite.mem_mb + 300 * (workers - 1) + rows * 200e-6 + extra
    return round(first * 2.0 ** (attempt - 1))


def effects_mb(analysis: Analysis, rows: float) -> int:
    """What a formula needs beyond that, since it keeps draws of every effect.

    The levels are not known until the file is read, so every other row is taken to add an effect.
    """
    return round(min(rows / 2 * _MB_PER_EFFECT, _MOST_EFFECTS_MB)) * bool(
        analysis.description().formula
    )


def minutes(appetite: Appetite, rows: float, fits: int, attempt: int) -> int:
    first = appetite.minutes + appetite.minutes_per_million_rows * rows / 1e6
    first += appetite.minutes_per_further_fit * (fits - 1)
    return round(first * 2.0 ** (attempt - 1))
