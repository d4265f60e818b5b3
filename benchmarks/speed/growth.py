"""How time and memory grow: each step of the workflow, and each format, at two sizes."""

import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.speed.cases import read_case, write_project
from benchmarks.speed.measuring import PARTIALPOOL, run_command
from benchmarks.speed.simulated import Analysis, nested_measurements, simulate

# By name: the table at a tenth of the size (1) and at the whole (10).
WORKFLOWS: dict[str, Callable[[int], Analysis]] = {
    "regression, 10 million rows": lambda k: simulate("regression", 10_000, 100 * k),
    "regression, 100,000 groups": lambda k: simulate("regression", 10_000 * k, 10),
    "meta-analysis, 100,000 groups": lambda k: simulate("meta-analysis", 10_000 * k, 20),
    "binomial, 100,000 groups": lambda k: simulate("binomial", 10_000 * k, 200),
    "Poisson, 100,000 groups": lambda k: simulate("poisson", 10_000 * k, 50),
    "binomial, 200 × 500 groups": lambda k: simulate("binomial", 10_000 * k, 100, regions=200),
    "logistic, 5,000 groups of 10": lambda k: simulate("logistic", 500 * k, 10, covariates=3),
    "logistic, 100,000 rows in 200 groups": lambda k: simulate(
        "logistic", 200, 50 * k, covariates=10
    ),
    "logistic, a million rows in 200 groups": lambda k: simulate(
        "logistic", 200, 500 * k, covariates=3
    ),
    "logistic, 20,000 groups of 10": lambda k: simulate("logistic", 2000 * k, 10, covariates=3),
    "logistic, 2,000 groups with 30 covariates": lambda k: simulate(
        "logistic", 200 * k, 20, covariates=30
    ),
    "a million measurements in three levels": lambda k: nested_measurements(100_000 * k),
}
FORMATS: dict[str, Callable[[pd.DataFrame, Path], Any]] = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "csv.gz": lambda table, path: table.to_csv(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
}
_FORMAT_ROWS, _SHEET_ROWS = 100_000, 20_000  # at the smaller size; a sheet is slow to write


def workflow(name: str, folder: Path, _: Any) -> Iterator[dict[str, Any]]:
    """From the file to the verified tables, ranks, predictions and the report."""
    for scale in (1, 10):
        table, keys = WORKFLOWS[name](scale)
        project, about = folder / str(scale), {"case": name, "scale": scale}
        write_project((table, keys | {"better": "higher"}), project)
        run_command([*PARTIALPOOL, "--until", "compile"], project)
        yield about | {"step": "whole"} | vars(run_command(PARTIALPOOL, project))
        for log in sorted(project.glob("results/case/logs/*.log")):
            (seconds,) = re.findall(r"Finished in ([\d.]+) s", log.read_text())
            yield about | {"step": log.stem, "seconds": float(seconds)}


def reading(suffix: str, folder: Path, options: Any) -> Iterator[dict[str, Any]]:
    for scale in (1, 10):
        rows = scale * (_SHEET_ROWS if suffix == "xlsx" else _FORMAT_ROWS)
        table, keys = simulate("regression", rows // 100, 100)
        path = folder / f"{scale}.{suffix}"
        FORMATS[suffix](table, path)
        for _ in range(options.repeats):
            started = time.perf_counter()
            read_case({"analyses": {"case": keys | {"data": str(path)}}})
            seconds = time.perf_counter() - started
            yield {"case": suffix, "scale": scale, "rows": rows, "seconds": seconds}
