"""One job, as the plan hands it to the body of its rule."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from partialpool.config import Analysis
from partialpool.errors import UserError


class Refusal(UserError):
    """A table is not written because its fits failed, which the closing lines say already."""


@dataclass
class Job:
    step: str  # such as "sample"
    part: str | None  # the batch or value, if the step has a job for each
    name: str  # of the analysis
    analysis: Analysis
    folder: Path  # results/<analysis>
    needs: list[str]  # the folders of work/ that it reads
    settings: dict[str, Any]
    digest: str  # of the settings and the code
    threads: int
    log: Path
    data: Path | None
    cases: Path | None
    cmdstan: str | None  # the user's own
    program: Path | None  # the note that `compile` left
    user_files: list[Path]  # every file that the config reads and no rule makes
    origin: str

    # The body fills these in.
    facts: dict[str, Any] = field(default_factory=dict)  # for the stamp
    has_failures: bool = False
    repeat: bool = False
    show: Callable[[str], None] = print  # its progress

    @property
    def work_name(self) -> str:
        return work_name(self.step, self.part)

    @property
    def work(self) -> Path:
        return self.folder / "work" / self.work_name

    @property
    def staged(self) -> Path:
        """Results are written here, and moved into the analysis's folder once all are whole."""
        return self.work / "staged"

    def output(self, name: str) -> Path:
        """Where to write the result of this name."""
        path = self.staged / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def work_name(step: str, part: str | int | None = None) -> str:
    """The folder in work/. Both ways of getting data share one, since an analysis has either."""
    name = "data" if step in ("ingest", "simulate") else step
    return name if part is None else f"{name}.{part}"
