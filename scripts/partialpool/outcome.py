"""How one fit has fared. The Snakefile imports this, so it imports nothing heavy."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Outcome:
    key: tuple[str, ...] | None = None  # the fit's value in each `by` column
    failed_in: str | None = None  # the step
    reasons: tuple[str, ...] = ()  # for pages that may be mailed, so with no row's contents
    notes: tuple[str, ...] = ()
    messages: tuple[str, ...] = ()  # the reasons in full, for the console
    is_accident: bool = False  # the failure may not recur, so the step is worth repeating

    @property
    def value(self) -> str | None:
        return " / ".join(self.key) if self.key else None

    def labelled(self, sentence: str) -> str:
        return sentence if self.value is None else f"[{self.value}] {sentence}"

    def seed(self, analysis_seed: int) -> int:
        """Depends on this fit's own value, not on which other values the data have."""
        if self.value is None:
            return analysis_seed
        mixed = hashlib.sha256(f"{analysis_seed} {self.value}".encode()).digest()
        return int.from_bytes(mixed[:4]) >> 1

    def file_stem(self, position: int) -> str:
        """Numbered as in verification.json, since different values may look alike once safe."""
        return f"{position + 1}-{_safe(str(self.value))}"

    def followed_by(self, later: Outcome) -> Outcome:
        """The first failure stands, and notes add up."""
        notes = tuple(dict.fromkeys(self.notes + later.notes))
        return replace(self if self.reasons else later, notes=notes)


def _safe(value: str) -> str:
    return re.sub(r"[^\w-]+", "_", value)[:50]


def position_named(name: str, outcomes: Sequence[Outcome]) -> int | None:
    """Of the fit whose file stem this is. The number may be left out if no other fit is alike."""
    numbered = [at for at, own in enumerate(outcomes) if own.file_stem(at) == name]
    found = numbered or [at for at, own in enumerate(outcomes) if _safe(str(own.value)) == name]
    return found[0] if len(found) == 1 else None
