"""Threads, memory and run time on a cluster. They follow the data's size and grow on retry."""

import math
from dataclasses import dataclass
from pathlib import Path

from partialpool.config import Analysis
from partialpool.engines.choice import choose_engine

BYTES_PER_ROW = 12  # of a narrow CSV file, so that rows are overestimated
PACKED = {".gz": 6, ".parquet": 6, ".xlsx": 6, ".xlsm": 6, ".xlsb": 6, ".xls": 2, ".ods": 20}
WORKERS = 8  # that share the fits of a `by` analysis


@dataclass(frozen=True)
class Appetite:
    mem_mb: int
    minutes: int
    minutes_per_million_rows: float


ORDINARY = Appetite(mem_mb=1500, minutes=10, minutes_per_million_rows=3)
FITTING = Appetite(mem_mb=2000, minutes=20, minutes_per_million_rows=10)


def estimated_rows(analysis: Analysis, data: Path | None) -> float:
    if analysis.simulate:
        row_per_subject = analysis.model in ("normal", "regression", "logistic")
        return math.prod(analysis.simulate.groups) * (
            analysis.simulate.size if row_per_subject else 1
        )
    if data is None or not data.is_file():  # another rule has yet to make it
        return 0
    return data.stat().st_size * PACKED.get(data.suffix.lower(), 1) / BYTES_PER_ROW


def analytic_threads(analysis: Analysis, rows: float) -> int:
    """A small fit with closed forms is over at once, and leaves the cores to other jobs."""
    is_latent = choose_engine(analysis.description()).module.startswith("latent.")
    return 4 if is_latent or rows > 50_000 else 1


def memory_mb(appetite: Appetite, rows: float, workers: int, attempt: int) -> int:
    return round((appetite.mem_mb + 300 * (workers - 1) + rows * 200e-6) * 2.0 ** (attempt - 1))


def minutes(appetite: Appetite, rows: float, many_fits: bool, attempt: int) -> int:
    first = appetite.minutes + appetite.minutes_per_million_rows * rows / 1e6
    return round(first * (3 if many_fits else 1) * 2.0 ** (attempt - 1))
