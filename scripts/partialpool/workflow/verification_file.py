"""verification.json: the verdict, and what is needed to repeat the fit."""

import json
import math
import platform
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from partialpool.results import Verdict
from partialpool.version import VERSION
from partialpool.workflow.fits import Fit

FORMAT = 1  # keys may be added within a format, but keep their meaning
PACKAGES = ("snakemake", "cmdstanpy", "numpy", "scipy", "pandas", "arviz-stats")


def write_verification(fits: list[Fit], seed: int, by: str | None, path: Path) -> None:
    samplings = (fit.get("sampling") for fit in fits)
    cmdstan = next((sampling["cmdstan"] for sampling in samplings if sampling), None)
    versions = {"partialpool": VERSION, "python": platform.python_version(), "cmdstan": cmdstan}
    content = {
        "format": FORMAT,
        **(_one_fit(fits[0]) if fits[0].value is None else _many_fits(fits, by)),
        "seed": seed,
        "input": fits[0].get("source"),
        "versions": versions | {name: version(name) for name in PACKAGES},
    }
    text = json.dumps(_plain(content), indent=2, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", "utf-8")


def _one_fit(fit: Fit) -> dict[str, Any]:
    verdict: Verdict | None = fit.get("verdict")
    sampling = fit.get("sampling")
    return {
        "passed": not fit.failed,
        "reasons": fit.outcome.reasons,
        "notes": fit.outcome.notes,
        "checks": list(map(asdict, verdict.checks))
        if verdict
        else [_summary_check(fit, str(fit.outcome.failed_in), "error")],
        "priors": fit.get("priors"),
        "sampler": sampling and {**sampling["settings"], "seed": sampling["seed"]},
    }


def _many_fits(fits: list[Fit], by: str | None) -> dict[str, Any]:
    return {
        "passed": not any(fit.failed for fit in fits),
        "reasons": [fit.outcome.labelled(text) for fit in fits for text in fit.outcome.reasons],
        "notes": [fit.outcome.labelled(text) for fit in fits for text in fit.outcome.notes],
        "checks": [_summary_check(fit, str(fit.value), "fit") for fit in fits],
        "by": by,
        "fits": [{"value": fit.value, **_one_fit(fit)} for fit in fits],
    }


def _summary_check(fit: Fit, name: str, kind: str) -> dict[str, Any]:
    detail = " ".join(fit.outcome.reasons) or "Every check passed."
    unmeasured = {"value": None, "limit": None}
    return {"name": name, "kind": kind, **unmeasured, "passed": not fit.failed, "detail": detail}


def _plain(value: Any) -> Any:
    """JSON has no NumPy types and no NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
