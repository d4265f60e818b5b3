"""The last lines of a run: each analysis's verdict, notes and report."""

from pathlib import Path

from partialpool.workflow.outcomes import STAGES, Outcome, read_outcomes

AFTER_THE_ANSWER = ("pooling", "findings", "figures")
MOST = 8  # lines of one kind for an analysis with many fits


def stages_done(folder: Path) -> list[Path]:
    return [path for stage in STAGES if (path := folder / "work" / stage).is_dir()]


def closing_lines(name: str, folder: Path, is_finished: bool) -> tuple[list[str], bool]:
    """What to say of one analysis, and whether all is well with it."""
    stages = stages_done(folder)
    outcomes = read_outcomes(stages)
    failures = failure_lines(outcomes)
    if not failures and not is_finished:
        verdict = "did not finish: see the error above"
    elif not failures and folder / "work" / "verify" not in stages:
        verdict = "not yet verified"
    else:
        verdict = _verdict(outcomes)
    report = folder / "report.html"
    lines = [f"{name}: {verdict}" + (f"  {report}" if report.exists() else "")]
    notes = [outcome.labelled(note) for outcome in outcomes for note in outcome.notes]
    lines += [f"  Note: {note}" for note in _first(notes)]
    lines += [f"  {failure}" for failure in failures]
    return lines, not failures


def _verdict(outcomes: list[Outcome]) -> str:
    steps = [outcome.failed_in for outcome in outcomes if outcome.reasons]
    unanswered = sum(step not in AFTER_THE_ANSWER for step in steps)
    if unanswered:
        return "FAILED" + (f" for {unanswered} of {len(outcomes)} values" if outcomes[1:] else "")
    verified = f"all {len(outcomes)} values verified" if outcomes[1:] else "verified"
    return f"{verified}, but the step `{steps[0]}` FAILED" if steps else verified


def failure_lines(outcomes: list[Outcome]) -> list[str]:
    return _first([outcome.labelled(reason) for outcome in outcomes for reason in outcome.reasons])


def _first(lines: list[str]) -> list[str]:
    rest = len(lines) - MOST
    return lines if rest <= 1 else [*lines[:MOST], f"{rest} more are in the report."]
