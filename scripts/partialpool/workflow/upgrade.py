"""Take over a results folder of release 0.1.0, which kept no ledger. Its pickles are never read."""

import shutil

from partialpool.digests import content_digest
from partialpool.workflow.ledger import Entry, Ledger

_FIGURES = """
    adjustment agreement bubbles chains distribution forest funnel given_spread held_out
    hyperparameters lines marginals nesting overview plane pooling_methods predictive_checks ranks
    shrinkage trends truth
""".split()  # noqa: SIM905
_TABLES = ("groups.csv", "population.csv")
_ANSWER = (*_TABLES, "results.xlsx", "pooling.csv", "predictions.csv")
_STUDY = ("csv", "png", "pdf")
_FROM_THE_DATA = (
    *(*_ANSWER, "verification.json", "report.html", "posterior.nc", "posteriors/[0-9]*-*.nc"),
    *(f"figures/{name}.{suffix}" for name in _FIGURES for suffix in ("png", "pdf")),
    *(f"{route}/{table}" for route in ("stan", "analytic") for table in _TABLES),
    *(f"joint/{name}" for name in (*_TABLES, "verification.json")),
    *(f"joint/metropolis/{n}" for n in (*_TABLES, "pooling.csv", "runs.csv", "verification.json")),
    *(f"calibration.{suffix}" for suffix in _STUDY),
)


def adopt(ledger: Ledger) -> None:
    """Enter the files that the release wrote, by their names, as made by a run."""
    folder = ledger.folder
    marks = ("verification.json", "work/data/fits.json", "work/recover")
    if ledger.entries or not any((folder / mark).exists() for mark in marks):
        return

    def unchanged(*patterns: str) -> dict[str, str | None]:
        paths = (path for pattern in patterns for path in folder.glob(pattern))
        found = {path.relative_to(folder).as_posix(): content_digest(path) for path in paths}
        # The release kept a copy of each final table, which shows if the user has edited it.
        for copy in (copy for name in _ANSWER for copy in folder.glob(f"work/*/{name}")):
            if copy.name in found:
                found[copy.name] = content_digest(copy)
        return found

    was_simulated = (folder / "simulated/truth.csv").exists()
    simulated = ("simulated/data.csv", "simulated/truth.csv") * was_simulated
    ledger.record("release", Entry(["data"], unchanged(*_FROM_THE_DATA, *simulated)))
    ledger.record("recovery", Entry([], unchanged(*(f"recovery.{suffix}" for suffix in _STUDY))))
    shutil.rmtree(folder / "work", ignore_errors=True)
