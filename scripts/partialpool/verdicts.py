"""The content of verification.json: the verdict, and what is needed to repeat the fit."""

import math
import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import date
from importlib.metadata import version
from typing import Any

import numpy as np

from partialpool.record import FitRecord
from partialpool.version import VERSION

FORMAT = 1  # keys may be added within a format, but keep their meaning
PACKAGES = ("snakemake", "cmdstanpy", "numpy", "scipy", "pandas", "arviz-stats")


def describe_verdicts(fits: Iterable[FitRecord], seed: int, by: Sequence[str]) -> dict[str, Any]:
    """As plain values. `by` is empty for the verdict of one fit alone."""
    entries, source, cmdstan = [], None, None
    for fit in fits:
        source = source or fit.load("source")
        cmdstan = cmdstan or (fit.load("sampling") or {}).get("cmdstan")
        entries.append((fit.outcome, _one_fit(fit)))
    verdict = entries[0][1]
    if by and entries[0][0].key:  # without a key, the file could not be read at all
        verdict = {
            "passed": all(entry["passed"] for _, entry in entries),
            "reasons": [own.labelled(text) for own, _ in entries for text in own.reasons],
            "notes": [own.labelled(text) for own, _ in entries for text in own.notes],
            "checks": [_summary_check(str(own.value), "fit", own.reasons) for own, _ in entries],
            "by": " / ".join(by),
            "fits": [
                {"value": own.value, "values": dict(zip(by, own.key or (), strict=True)), **entry}
                for own, entry in entries
            ],
        }
    versions = {"partialpool": VERSION, "python": platform.python_version(), "cmdstan": cmdstan}
    versions |= {name: version(name) for name in PACKAGES}
    content = {"format": FORMAT, **verdict, "seed": seed, "input": source, "versions": versions}
    content["date"] = date.today().isoformat()
    return dict(_plain(content))


def _one_fit(fit: FitRecord) -> dict[str, Any]:
    outcome, sampling = fit.outcome, fit.load("sampling")
    return {
        "passed": not outcome.reasons,
        "reasons": outcome.reasons,
        "notes": outcome.notes,
        "checks": list(map(asdict, fit.verdict.checks))
        if fit.verdict
        else [_summary_check(str(outcome.failed_in), "error", outcome.reasons)],
        "priors": fit.load("priors"),
        "sampler": sampling and {**sampling["settings"], "seed": sampling["seed"]},
    }


def _summary_check(name: str, kind: str, reasons: Sequence[str]) -> dict[str, Any]:
    detail = " ".join(reasons) or "Every check passed."
    unmeasured = {"value": None, "limit": None}
    return {"name": name, "kind": kind, **unmeasured, "passed": not reasons, "detail": detail}


def _plain(value: Any) -> Any:
    """JSON has no NumPy types and no NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
