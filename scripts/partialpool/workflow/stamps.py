"""The stamp that a finished step leaves in its folder of work/: what it was made from.

Whether a result is current is decided from stamps alone, so it does not depend on .snakemake/, on
modification times or on --rerun-triggers. The Snakefile imports this, so it imports nothing heavy.
"""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

STAMP = "done.json"
FOLDER_CLOCK = ".snakemake_timestamp"  # Snakemake takes this file's age for its folder's


@dataclass
class Stamp:
    settings: str  # a digest of the step's keys, files and code
    inputs: dict[str, str | None]  # the `id` of each step that it read
    files: list[str]  # all that it made, from the analysis's folder
    facts: dict[str, Any] = field(default_factory=dict)  # for the plan and the closing lines
    repeat: bool = False  # it carried on past an accident, so the next run does it again
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


def stamp_path(folder: Path, step: str) -> Path:
    return folder / "work" / step / STAMP


def read_stamp(folder: Path, step: str) -> Stamp | None:
    try:
        return Stamp(**json.loads(stamp_path(folder, step).read_bytes()))
    except OSError, ValueError, TypeError:
        return None


def stamp_ids(folder: Path, steps: Iterable[str]) -> dict[str, str | None]:
    return {step: stamp.id if (stamp := read_stamp(folder, step)) else None for step in steps}


def write_stamp(folder: Path, step: str, stamp: Stamp) -> None:
    write_json(asdict(stamp), stamp_path(folder, step))


def write_json(content: Any, path: Path) -> None:
    """Whole or not at all."""
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(content), "utf-8")
    partial.replace(path)


def finished_steps(folder: Path) -> Iterator[tuple[str, Stamp]]:
    for path in sorted(folder.glob(f"work/*/{STAMP}")):
        if stamp := read_stamp(folder, path.parent.name):
            yield path.parent.name, stamp


def why_outdated(
    folder: Path, stamp: Stamp | None, settings: str, inputs: dict[str, str | None]
) -> str | None:
    """None if the step is current."""
    if stamp is None:
        return "it has not finished before"
    if stamp.settings != settings:
        return "its keys, its file or its code have changed"
    if stamp.inputs != inputs:
        return "an earlier step has changed"
    if stamp.repeat:
        return "it failed last time, perhaps by accident"
    missing = next((name for name in stamp.files if not (folder / name).exists()), None)
    return missing and f"{missing} is missing"


def level_times(folders: Iterable[Path], index: Path) -> None:
    """Copying a project can leave a step's input younger than its output, and Snakemake would
    then repeat the step. If that has happened, give every result the same age."""
    outputs: dict[tuple[Path, str], list[Path]] = {}
    inputs: dict[tuple[Path, str], list[Path]] = {}
    for folder in folders:
        for step, stamp in finished_steps(folder):
            made = [folder / name for name in stamp.files if is_result(name)]
            clocks = [path.with_name(FOLDER_CLOCK) for path in made]
            paths = {stamp_path(folder, step), *made, *clocks, *[index] * (step == "report")}
            outputs[folder, step] = [path for path in paths if path.exists()]
            inputs[folder, step] = [stamp_path(folder, name) for name in stamp.inputs]
    times = {path: path.stat().st_mtime_ns for paths in outputs.values() for path in paths}
    if any(
        times.get(source, 0) > oldest
        for step, paths in outputs.items()
        for oldest in [min(times[path] for path in paths)]
        for source in inputs[step]
    ):
        latest = max(times.values())
        for path in times:
            os.utime(path, ns=(latest, latest))


def is_result(name: str) -> bool:
    """Whether a name lies in the analysis's folder, outside work/. Stamps and ledgers may come from
    someone else, and must not lead to any other file."""
    path = Path(name)
    return not path.is_absolute() and ".." not in path.parts and path.parts[:1] != ("work",)
