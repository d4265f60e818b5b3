"""Which files in an analysis's folder a run has made. Only those are ever removed or replaced.

The ledger has an entry for each step. It lies outside work/, which users may delete.
"""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock

from partialpool.digests import content_digest
from partialpool.errors import UserError
from partialpool.workflow.stamps import FOLDER_CLOCK, is_result, write_json

LEDGER = ".made"


@dataclass
class Entry:
    needs: list[str] = field(default_factory=list)  # the steps whose rerun outdates this one
    files: dict[str, str | None] = field(default_factory=dict)  # with their digests
    origin: str | None = None  # the config file and the data file that the step ran for
    has_failures: bool = False


class Ledger:
    def __init__(self, folder: Path, inputs: Iterable[Path] = ()) -> None:
        """`inputs` are the files that the config reads. They stay, whoever made them."""
        self.folder = folder
        self._inputs = {path.resolve() for path in inputs}
        self.entries: dict[str, Entry] = {}

    @contextmanager
    def held(self) -> Iterator[Ledger]:
        """Jobs that run side by side take turns."""
        (self.folder / LEDGER).mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / LEDGER / "lock"):
            paths = (self.folder / LEDGER).glob("[!.]*.json")
            self.entries = {path.stem: Entry(**json.loads(path.read_bytes())) for path in paths}
            yield self

    def record(self, step: str, entry: Entry) -> None:
        self.entries[step] = entry
        write_json(asdict(entry), self.folder / LEDGER / f"{step}.json")

    def present(self, steps: Iterable[str]) -> list[str]:
        """The files of these steps that are there now."""
        names = (name for step in steps for name in self.entries.get(step, Entry()).files)
        return [n for n in dict.fromkeys(names) if is_result(n) and (self.folder / n).is_file()]

    def removable(self, steps: Iterable[str]) -> list[str]:
        return [name for name in self.present(steps) if not self._is_input(name)]

    def outdated_by(self, step: str) -> list[str]:
        """The step, and all that was made from it."""
        found = [step]
        for earlier in found:
            found += [s for s, e in self.entries.items() if earlier in e.needs and s not in found]
        return found

    def _is_input(self, name: str) -> bool:
        path = (self.folder / name).resolve()
        return not self._inputs.isdisjoint([path, *path.parents])

    def is_ours(self, name: str) -> bool:
        """Whether the file is as a run left it."""
        digest = content_digest(self.folder / name)
        return bool(digest) and any(e.files.get(name) == digest for e in self.entries.values())

    def require_ours(self, names: Iterable[str]) -> None:
        """Before these files are removed or replaced."""
        present = (name for name in names if (self.folder / name).exists())
        if kept := [name for name in present if self._is_input(name) or not self.is_ours(name)]:
            raise UserError(
                f"This run would replace or remove {', '.join(str(self.folder / n) for n in kept)}"
                ", which a run did not write, or which you have changed or use as input. Move or "
                "rename what you want to keep, delete the rest, and run again."
            )

    def remove(self, names: Iterable[str]) -> None:
        """With the folders that this leaves empty."""
        paths = [self.folder / name for name in names]
        for path in paths:
            path.unlink()
        folders = {self.folder / own for p in paths for own in p.relative_to(self.folder).parents}
        for folder in sorted(folders - {self.folder}, reverse=True):
            (folder / FOLDER_CLOCK).unlink(missing_ok=True)
            with suppress(OSError):  # it holds other files
                folder.rmdir()

    def retire(self, steps: list[str]) -> None:
        """Remove all that these steps made. Their entries stay, for the files that are inputs."""
        for step in steps:
            shutil.rmtree(self.folder / "work" / step, ignore_errors=True)
            if (entry := self.entries.get(step)) and entry.has_failures:
                self.record(step, Entry(entry.needs, entry.files, entry.origin))
        self.remove(self.removable(steps))
