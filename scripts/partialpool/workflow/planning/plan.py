"""The validated config, as the functions of wildcards that rules are written with."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from partialpool.config import Analysis, Config
from partialpool.studies.improper import improper_advice
from partialpool.workflow.batches import read_batches
from partialpool.workflow.planning import resources

Wildcards = Any


class Plan:
    def __init__(
        self,
        config: Config,
        locate: Callable[[str], str],
        is_made: Callable[[str], bool],
        cores: int | None,
    ) -> None:
        """`locate` applies a module's prefix to a path. `is_made` says whether some rule makes a
        file, and is right only once every rule has been read. `cores` are this machine's."""
        self.analyses = config.analyses
        self.own_cmdstan = config.cmdstan or os.environ.get("CMDSTAN") or None
        self._is_busy = cores is not None and len(self.analyses) >= 2 * cores
        self.locate = locate
        self._is_made = is_made
        self.results = Path(locate("results/index.html")).parent
        # Why an analysis cannot be calibrated, for each that cannot.
        advice = {name: improper_advice(own.priors) for name, own in self.analyses.items()}
        self.improper = {name: text for name, text in advice.items() if text}

    def names(self, condition: Callable[[Analysis], object] = lambda _: True) -> list[str]:
        return [name for name, analysis in self.analyses.items() if condition(analysis)]

    def pattern(self, condition: Callable[[Analysis], object] = lambda _: True) -> str:
        """A wildcard constraint that admits the analyses that meet the condition."""
        return "|".join(map(re.escape, self.names(condition))) or "(?!)"

    def file(self, path: str | None) -> Path | None:
        return Path(self.locate(path)) if path else None

    def is_made(self, path: str) -> bool:
        return self._is_made(self.locate(path))

    @cached_property
    def _given(self) -> dict[str, Path]:
        """The files that the config names and no rule makes, by key."""
        return {
            f"analyses.{name}.{key}": Path(self.locate(path))
            for name, analysis in self.analyses.items()
            for key, path in (("data", analysis.data), ("predict", analysis.predict))
            if path and not self.is_made(path)
        }

    def user_files(self) -> list[Path]:
        return list(self._given.values())

    def missing_files(self) -> list[str]:
        return [
            f"{key}: There is no file {path}. Paths start from {Path.cwd()}."
            for key, path in self._given.items()
            if not path.exists()
        ]

    def _rows(self, wildcards: Wildcards) -> float:
        analysis = self.analyses[wildcards.analysis]
        return resources.estimated_rows(analysis, self.file(analysis.data))

    def threads(self, step: str) -> Callable[[Wildcards], int]:
        return lambda w: resources.threads(
            step, self.analyses[w.analysis], self._rows(w), self._is_busy
        )

    def resources(
        self, appetite: resources.Appetite = resources.ORDINARY
    ) -> dict[str, Callable[..., int]]:
        def mem_mb(wildcards: Wildcards, threads: int, attempt: int) -> int:
            rows = self._rows(wildcards)
            extra = resources.effects_mb(self.analyses[wildcards.analysis], rows)
            return resources.memory_mb(appetite, rows, threads, attempt, extra)

        def runtime(wildcards: Wildcards, attempt: int) -> int:
            stamped = read_batches(self.results / wildcards.analysis)
            fits = stamped[-1].stop if stamped else 1
            return resources.minutes(appetite, self._rows(wildcards), fits, attempt)

        return {"mem_mb": mem_mb, "runtime": runtime}

    def _batch(self, wildcards: Wildcards) -> tuple[int, int]:
        """Its rows and its fits."""
        found = read_batches(self.results / wildcards.analysis)[int(wildcards.batch) :]
        return (found[0].rows, len(found[0].positions)) if found else (0, 1)

    def batch_threads(self, wildcards: Wildcards) -> int:
        return resources.batch_threads(wildcards.step, *self._batch(wildcards))

    def batch_resources(self) -> dict[str, Callable[..., int]]:
        def mem_mb(wildcards: Wildcards, threads: int, attempt: int) -> int:
            rows, fits = self._batch(wildcards)
            extra = resources.effects_mb(self.analyses[wildcards.analysis], rows / fits)
            return resources.memory_mb(resources.FITTING, rows, threads, attempt, extra)

        def runtime(wildcards: Wildcards, attempt: int) -> int:
            return resources.minutes(resources.FITTING, *self._batch(wildcards), attempt)

        return {"mem_mb": mem_mb, "runtime": runtime}
