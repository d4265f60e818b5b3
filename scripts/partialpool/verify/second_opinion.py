"""A disagreement that chance could explain is settled on a fresh and longer run of the sampler.

Chance must then strike twice, in independent draws, to fail a correct fit. A real bias shows twice
as many standard errors in four times the draws. So the first run can be held to a lower limit than
it could be if it had the last word, and smaller biases are caught.
"""

from collections.abc import Callable
from dataclasses import replace

from partialpool.engines.protocol import Engine
from partialpool.results import Check, Sample, Solution, Verdict
from partialpool.verify.agreement import verify, z_limit

DOUBT_RATE = 3e-3  # the share of correct fits that are sampled again, if z-scores were normal
LONGER = 4  # times the first run's draws
_BEYOND_CHANCE = 2  # times a check's limit, which is 8 standard errors or more


def doubts(verdict: Verdict) -> list[Check]:
    """The checks of agreement that call for more draws. None do if the fit fails in any case."""
    compared = [check for check in verdict.checks if check.kind == "agreement"]
    others = [check for check in verdict.checks if check.kind != "agreement"]
    if not all(c.passed for c in others) or any(
        c.value > _BEYOND_CHANCE * c.limit for c in compared
    ):
        return []
    counts = verdict.comparisons["check"].value_counts()
    return [check for check in compared if check.value > z_limit(DOUBT_RATE, counts[check.name])]


def settle(
    engine: Engine, sample: Sample, solution: Solution, resample: Callable[[Sample, int], Sample]
) -> tuple[Sample, Verdict]:
    """The verdict, and the draws that it rests on. `resample` takes the first sample and how many
    times longer the next must be."""
    verdict = verify(engine, sample, solution)
    if not (doubtful := doubts(verdict)):
        return sample, verdict
    longer = resample(sample, LONGER)
    note = (
        f"Stan was run afresh with {longer.settings['draws']:,} draws a chain, and the verdict "
        f"rests on those. Its first {sample.settings['draws']:,} differed from the analytic "
        f"solution by up to {max(check.value for check in doubtful):.1f} Monte Carlo standard "
        "errors, which could be chance or a fault."
    )
    longer = replace(longer, notes=(note, *longer.notes))
    return longer, verify(engine, longer, solution)
