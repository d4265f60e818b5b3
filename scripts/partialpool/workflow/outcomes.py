"""How the fits of an analysis have fared, from the stamps of its steps."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from partialpool.outcome import Outcome
from partialpool.workflow.stamps import read_stamp

# The steps that can fail a fit, each after those that it reads.
STAGES = (
    "data",
    "sample",
    "analytic",
    "verify",
    "decide",
    "pooling",
    "findings",
    "report",
    "figures",
)
_MOST = 8  # lines of one kind for an analysis with many fits


def as_facts(outcomes: dict[int, Outcome]) -> dict[str, Any]:
    """For a stamp, from what one step made of the fits at these positions."""
    return {"outcomes": {position: asdict(outcome) for position, outcome in outcomes.items()}}


def in_order(steps: Iterable[str]) -> list[str]:
    """Those of these steps, or batches of steps, that are among STAGES."""
    stages = {step: step.partition(".")[0] for step in steps}
    return [step for stage in STAGES for step in stages if stages[step] == stage]


def read_outcomes(folder: Path, steps: Iterable[str]) -> list[Outcome]:
    """Each fit's outcome after these steps, of which "data" lists every fit."""
    found: dict[str, Outcome] = {}
    for stamp in filter(None, (read_stamp(folder, step) for step in in_order(steps))):
        for position, fields in stamp.facts.get("outcomes", {}).items():
            own: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in fields.items()}
            later = Outcome(**own)
            found[position] = found.get(position, later).followed_by(later)
    return list(found.values())


def failure_lines(outcomes: list[Outcome]) -> list[str]:
    return first_few([own.labelled(message) for own in outcomes for message in own.messages])


def first_few(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST
    return lines if rest <= 1 else [*lines[:_MOST], f"{rest} more are in the report."]
