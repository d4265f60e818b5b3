"""previous/: the last verified results, set aside while the present ones are missing or failed."""

import shutil
from pathlib import Path

from partialpool.digests import content_digest
from partialpool.workflow.ledger import Entry, Ledger

PREVIOUS = "previous"
_DRAWS = {"posterior.nc", "posteriors"}
_ANSWER = {
    *("groups.csv", "population.csv", "results.xlsx", "pooling.csv", "predictions.csv"),
    "effects.csv",
    *("cautions.csv", "verification.json", "report.html", "figures", *_DRAWS),
}


def _publisher(ledger: Ledger) -> Entry | None:
    """The step that made the groups.csv that is there now, if any did."""
    digest = content_digest(ledger.folder / "groups.csv")
    found = (entry for entry in ledger.entries.values() if entry.files.get("groups.csv") == digest)
    return next(found, None) if digest else None


def _has_failures(ledger: Ledger) -> bool:
    return any(entry.has_failures for entry in ledger.entries.values())


def set_aside(ledger: Ledger, doomed: list[str]) -> None:
    """Before the files `doomed` are removed, copy the answer that they are part of."""
    publisher, kept = _publisher(ledger), ledger.present([PREVIOUS])
    if publisher is None or {"groups.csv", "report.html"}.isdisjoint(doomed):
        return
    if kept and _has_failures(ledger):  # a whole answer is worth more than part of a later one
        return
    names = [name for name in ledger.present(ledger.entries) if Path(name).parts[0] in _ANSWER]
    copies = {f"{PREVIOUS}/{name}": content_digest(ledger.folder / name) for name in names}
    if all(content_digest(ledger.folder / name) == digest for name, digest in copies.items()):
        return  # another job of this run has done it
    ledger.require_ours(copies)
    _discard(ledger)
    ledger.record(PREVIOUS, Entry(files=copies, origin=publisher.origin))
    for name, copy in zip(names, copies, strict=True):
        # The copy is made under work/, so that a full disk leaves no half of one in previous/.
        partial = ledger.folder / "work" / "copy.partial"
        for folder in (partial.parent, (ledger.folder / copy).parent):
            folder.mkdir(parents=True, exist_ok=True)
        shutil.move(shutil.copy2(ledger.folder / name, partial), ledger.folder / copy)


def discard_if_superseded(ledger: Ledger) -> None:
    """Once each of its files has a verified successor. The results of another config or data file
    are not superseded by those of an analysis that only has the same name."""
    publisher, kept = _publisher(ledger), ledger.present([PREVIOUS])
    if not (publisher and kept) or _has_failures(ledger):
        return
    awaited = {Path(name).parts[1] for name in kept} - _DRAWS
    is_same = ledger.entries[PREVIOUS].origin in (None, publisher.origin)
    if is_same and all((ledger.folder / name).exists() for name in awaited):
        _discard(ledger)


def _discard(ledger: Ledger) -> None:
    ledger.remove(filter(ledger.is_ours, ledger.removable([PREVIOUS])))
