"""The last lines of a run: each analysis's verdict, notes and report."""

from pathlib import Path

from partialpool.outcomes import STAGES, Outcome, read_outcomes

MOST = 8  # lines of one kind for an analysis with many fits


def stages_done(folder: Path) -> list[Path]:
    return [path for stage in STAGES if (path := folder / "work" / stage).is_dir()]


def closing_lines(name: str, folder: Path, expects_verdict: bool) -> tuple[list[str], bool]:
    """What to say of one analysis, and whether all is well with it."""
    stages = stages_done(folder)
    outcomes = read_outcomes(stages)
    failures = failure_lines(outcomes)
    judged = folder / "work" / "verify" in stages
    failed = sum(bool(outcome.reasons) for outcome in outcomes)
    if failures and len(outcomes) > 1:
        verdict = f"FAILED for {failed} of {len(outcomes)} values"
    elif failures:
        verdict = "FAILED"
    elif judged:
        verdict = "verified" if len(outcomes) == 1 else f"all {len(outcomes)} values verified"
    else:
        verdict = "did not finish" if expects_verdict else "not yet verified"
    report = folder / "report.html"
    lines = [f"{name}: {verdict}" + (f"  {report}" if report.exists() else "")]
    notes = [outcome.labelled(note) for outcome in outcomes for note in outcome.notes]
    lines += [f"  Note: {note}" for note in _first(notes)]
    lines += [f"  {failure}" for failure in failures]
    return lines, not failures


def failure_lines(outcomes: list[Outcome]) -> list[str]:
    return _first([outcome.labelled(reason) for outcome in outcomes for reason in outcome.reasons])


def _first(lines: list[str]) -> list[str]:
    rest = len(lines) - MOST
    return lines if rest <= 1 else [*lines[:MOST], f"{rest} more are in the report."]
