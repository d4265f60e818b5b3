"""What the rules joint and metropolis do alike: judge each fit's sample, and write the files."""

from collections.abc import Callable
from typing import Any

from partialpool.api import Result
from partialpool.engines.protocol import Engine
from partialpool.record import FitRecord
from partialpool.results import Sample
from partialpool.studies.crosscheck import BeyondSamplerError, crosscheck
from partialpool.verdicts import describe_verdicts
from partialpool.workflow.csv_files import write_tables
from partialpool.workflow.fits import Fits
from partialpool.workflow.job import Job
from partialpool.workflow.steps.fitting import write_verification

# From an engine and a seed: the sample, CmdStan's version if it was used, and more parts to store.
Sampler = Callable[[Engine, int], tuple[Sample, str | None, dict[str, Any]]]

_WORST_FIRST = ("disagrees", "failed", "inconclusive", "agrees")
_UNDECIDED = "This is neither agreement nor disagreement, because a route did not converge."


def crosscheck_fits(job: Job, folder: str, sampler: Sampler) -> Fits:
    def work(fit: FitRecord) -> Result:
        engine = fit.load("engine")
        try:
            sample, cmdstan, parts = sampler(engine, fit.seed)
        except BeyondSamplerError as error:
            return Result({"conclusion": "inconclusive"}, reasons=[str(error)])
        found = crosscheck(engine, sample, fit.load("solution"))
        parts |= {
            "conclusion": found.conclusion,
            "verdict": found.verdict,
            "joint_tables": sample.tables,
            "sampling": {"settings": sample.settings, "seed": fit.seed, "cmdstan": cmdstan},
        }
        opening = [_UNDECIDED] * (found.conclusion == "inconclusive")
        return Result(parts, reasons=opening + found.verdict.reasons)

    fits = Fits(job)
    fits.apply(work, job.threads)
    job.has_failures = False  # a study's finding does not fail the analysis
    write_tables(job, folder, fits, lambda fit: fit.load("joint_tables"))
    # The layout of verification.json, with a `conclusion` beside each `passed`.
    content = describe_verdicts(fits, job.analysis.seed, job.analysis.by)
    conclusions = [fit.load("conclusion") or "failed" for fit in fits]
    for entry, conclusion in zip(content.get("fits", ()), conclusions, strict=False):
        entry["conclusion"] = conclusion
    content = {"conclusion": min(conclusions, key=_WORST_FIRST.index), **content}
    write_verification(job, f"{folder}/verification.json", content)
    return fits
