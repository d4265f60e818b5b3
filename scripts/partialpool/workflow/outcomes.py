"""How each fit of an analysis has fared. Every stage's folder keeps this in fits.json."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

MANIFEST = "fits.json"
# The folders of results/<analysis>/work/, each after those that it reads.
STAGES = ("data", "sample", "analytic", "verify", "decide", "pooling", "findings", "figures")


@dataclass(frozen=True)
class Outcome:
    value: str | None  # of the `by` column
    failed_in: str | None = None  # the rule
    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def labelled(self, sentence: str) -> str:
        return sentence if self.value is None else f"[{self.value}] {sentence}"

    def followed_by(self, later: "Outcome") -> "Outcome":
        """The first failure stands, and notes add up."""
        notes = tuple(dict.fromkeys(self.notes + later.notes))
        return replace(self if self.reasons else later, notes=notes)


def write_outcomes(folder: Path, outcomes: Iterable[Outcome]) -> None:
    (folder / MANIFEST).write_text(json.dumps(list(map(asdict, outcomes)), indent=1), "utf-8")


def read_outcomes(folders: Iterable[Path]) -> list[Outcome]:
    """Each fit's outcome after all these stages."""
    stages = [
        [
            Outcome(row["value"], row["failed_in"], tuple(row["reasons"]), tuple(row["notes"]))
            for row in json.loads((folder / MANIFEST).read_text("utf-8"))
        ]
        for folder in folders
    ]
    outcomes = stages[0] if stages else []
    for stage in stages[1:]:
        outcomes = [first.followed_by(later) for first, later in zip(outcomes, stage, strict=True)]
    return outcomes
