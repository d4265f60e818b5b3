"""The last lines of a run: each analysis's verdict, answer, cautions and report."""

from collections.abc import Sequence
from pathlib import Path

from partialpool.outcome import Outcome
from partialpool.workflow.outcomes import failure_lines, first_few, read_outcomes
from partialpool.workflow.stamps import finished_steps

_AFTER_THE_ANSWER = ("pooling", "findings", "report", "figures")


def has_failures(folder: Path) -> bool:
    return any(outcome.reasons for outcome in read_outcomes(folder, dict(finished_steps(folder))))


def closing_lines(folder: Path, is_finished: bool, errors: Sequence[str]) -> list[str]:
    """`errors` are what the jobs that stopped have said."""
    stamps = dict(finished_steps(folder))
    outcomes = read_outcomes(folder, stamps)
    failures = failure_lines(outcomes)
    if errors or not (failures or is_finished):
        verdict = "did not finish"
    elif not failures and "verify" not in stamps:
        verdict = "not yet verified"
    else:
        verdict = _verdict(outcomes)
    summary = stamps["report"].facts["summary"] if "report" in stamps and not errors else {}
    cautions = summary.get("caution_texts", [])
    notes = [own.labelled(note) for own in outcomes for note in own.notes]
    details = [
        *filter(None, [summary.get("headline")]),
        *(f"Caution: {text}" for text in first_few(cautions)),
        *(f"Note: {text}" for text in first_few([note for note in notes if note not in cautions])),
        *failures,
        *errors,
    ]
    if (failures or errors or not is_finished) and (folder / "previous/groups.csv").exists():
        details.append(f"The last verified results are in {folder / 'previous'}.")
    report = f"  {folder / 'report.html'}" if summary else ""
    return [f"{folder.name}: {verdict}{report}", *(f"  {detail}" for detail in details)]


def _verdict(outcomes: list[Outcome]) -> str:
    steps = [outcome.failed_in for outcome in outcomes if outcome.reasons]
    unanswered = sum(step not in _AFTER_THE_ANSWER for step in steps)
    if unanswered:
        return "FAILED" + (f" for {unanswered} of {len(outcomes)} values" if outcomes[1:] else "")
    verified = f"all {len(outcomes)} values verified" if outcomes[1:] else "verified"
    return f"{verified}, but the step `{steps[0]}` FAILED" if steps else verified
