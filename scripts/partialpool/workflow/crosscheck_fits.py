"""What the rules joint and metropolis do alike: judge each fit's sample, and write the files."""

import json
from collections.abc import Callable
from typing import Any

from partialpool.engines.protocol import Engine
from partialpool.results import Sample, Tables
from partialpool.studies.crosscheck import BeyondSamplerError, crosscheck
from partialpool.workflow.csv_files import combine, write_tables
from partialpool.workflow.fits import Fit, Result, run_fits
from partialpool.workflow.job import Job
from partialpool.workflow.verification_file import write_verification

# From a family and a seed: the sample, CmdStan's version if it was used, and more parts to store.
Sampler = Callable[[Engine, int], tuple[Sample, str | None, dict[str, Any]]]

_WORST_FIRST = ("disagrees", "failed", "inconclusive", "agrees")
_UNDECIDED = "This is neither agreement nor disagreement, because a route did not converge."


def crosscheck_fits(job: Job, sampler: Sampler) -> list[Fit]:
    def work(fit: Fit) -> Result:
        engine, seed = fit.get("engine"), fit.seed(job.settings["seed"])
        try:
            sample, cmdstan, parts = sampler(engine, seed)
        except BeyondSamplerError as error:
            return Result({"conclusion": "inconclusive"}, reasons=[str(error)])
        found = crosscheck(engine, sample, fit.get("solution"))
        parts |= {
            "conclusion": found.conclusion,
            "verdict": found.verdict,
            "joint_tables": sample.tables,
            "sampling": {"settings": sample.settings, "seed": seed, "cmdstan": cmdstan},
        }
        opening = [_UNDECIDED] * (found.conclusion == "inconclusive")
        return Result(parts, reasons=opening + found.verdict.reasons)

    fits, by = run_fits(job, work), job.settings["by"]
    sampled = [(fit.value, found) for fit in fits if (found := fit.get("joint_tables"))]
    population = combine(((value, found.population) for value, found in sampled), by)
    groups = combine(((value, found.groups) for value, found in sampled), by)
    write_tables(Tables(population, groups), job.output)
    _write_conclusions(job, fits)
    return fits


def _write_conclusions(job: Job, fits: list[Fit]) -> None:
    """The layout of verification.json, with a `conclusion` beside each `passed`."""
    path = job.output["verification"]
    write_verification(fits, job.settings["seed"], job.settings["by"], path)
    content = json.loads(path.read_text("utf-8"))
    conclusions = [fit.get("conclusion") or "failed" for fit in fits]
    for entry, conclusion in zip(content.get("fits", ()), conclusions, strict=False):
        entry["conclusion"] = conclusion
    content = {"conclusion": min(conclusions, key=_WORST_FIRST.index), **content}
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")
