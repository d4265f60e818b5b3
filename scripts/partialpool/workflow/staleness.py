"""Remove the results that a rerun outdates.

Snakemake removes only the outputs of the job that it starts. If the run then stops, everything
further down would stay and look current.
"""

import shutil
from pathlib import Path

_PAGES = ("report.html", "work/summary.json", "../index.html")
_FIGURES = ("figures", "work/figures", *_PAGES)
_ANSWER = ("groups.csv", "population.csv", "results.xlsx", *_FIGURES)
_FINDINGS = ("pooling.csv", "predictions.csv", *_FIGURES)
_VERIFIED = (
    *("work/decide", "work/pooling", "work/findings", "work/complete"),
    *("posterior.nc", "posteriors", *_ANSWER, *_FINDINGS),
)
_VERDICT = ("verification.json", "work/verify", *_VERIFIED)
_FITS = (
    *("stan", "work/sample", "analytic", "work/analytic", "joint", *_VERDICT),
    *("calibration.csv", "calibration.png", "calibration.pdf"),
)

OUTDATED_BY = {
    "ingest": ("simulated", *_FITS),
    "simulate": _FITS,
    "sample": _VERDICT,
    "analytic": ("joint", *_VERDICT),
    "verify": _VERIFIED,
    "decide": _ANSWER,
    "pooling": _FINDINGS,
    "findings": _FINDINGS,
    "figures": _PAGES,
    "report": _PAGES,
}


def remove_downstream(folder: Path, rule: str) -> None:
    remove(*(folder / name for name in OUTDATED_BY.get(rule, ())))


def remove(*paths: Path) -> None:
    """Jobs that run side by side may remove the same files."""
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)
