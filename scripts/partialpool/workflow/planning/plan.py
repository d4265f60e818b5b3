"""The validated config, as the functions of wildcards that rules are written with."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from partialpool.config import Analysis, Config
from partialpool.engines.choice import choose_engine
from partialpool.sampler.toolchain.sources import program_files
from partialpool.workflow.planning import resources
from partialpool.workflow.planning.code import code_files, digest

Wildcards = Any
HASHED_BYTES = 20_000_000  # a larger file is known by its size and age


class Plan:
    def __init__(
        self,
        config: Config,
        root: Path,
        locate: Callable[[str], str],
        is_made: Callable[[str], bool],
    ) -> None:
        """`root` holds the Snakefile. `locate` applies a module's prefix to a path, and `is_made`
        says whether some rule makes a file."""
        self.config = config
        self.analyses = config.analyses
        self.root = root
        self.own_cmdstan = config.cmdstan or os.environ.get("CMDSTAN") or None
        self._locate = locate
        self._is_made = is_made

    def names(self, condition: Callable[[Analysis], object] = lambda _: True) -> list[str]:
        return [name for name, analysis in self.analyses.items() if condition(analysis)]

    def pattern(self, condition: Callable[[Analysis], object] = lambda _: True) -> str:
        """A wildcard constraint that admits the analyses that meet the condition."""
        return "|".join(map(re.escape, self.names(condition))) or "(?!)"

    def each(self, function: Callable[[Analysis], Any]) -> Callable[[Wildcards], Any]:
        return lambda wildcards: function(self.analyses[wildcards.analysis])

    def folder(self, name: str) -> Path:
        return Path(self._locate(f"results/{name}"))

    def user_files(self) -> list[str]:
        listed = (
            path for entry in self.analyses.values() for path in (entry.data, entry.predict) if path
        )
        return list(dict.fromkeys(listed))

    def missing_files(self) -> list[str]:
        """A sentence for each file that is absent and that no rule makes."""
        return [
            f"analyses.{name}.{key}: There is no file {path}. Paths start from {Path.cwd()}."
            for name, analysis in self.analyses.items()
            for key, path in (("data", analysis.data), ("predict", analysis.predict))
            if path and not Path(path).is_file() and not self._is_made(path)
        ]

    def fingerprint(self, path: str | None) -> str | None:
        """Snakemake would miss a file that is replaced by an older one, as by `mv` or `unzip`."""
        if path is None:
            return None
        file = Path(self._locate(path))
        if self._is_made(str(file)) or not file.is_file():
            return None
        status = file.stat()
        if status.st_size > HASHED_BYTES:
            return f"{status.st_size} bytes at {status.st_mtime_ns}"
        return hashlib.sha256(file.read_bytes()).hexdigest()

    def stan_digest(self, program: str) -> str:
        return digest(program_files(self.root / "stan" / f"{program}.stan").values())

    def settings(
        self, rule: str, values: Callable[[Any], dict[str, Any]] = lambda _: {}
    ) -> Callable[[Wildcards], dict[str, Any]]:
        """The one param of a rule: its slice of the config, and what else must make it rerun.

        `values` is given the analysis or, in a rule without one, the wildcards.
        """

        def of(wildcards: Wildcards) -> dict[str, Any]:
            name = wildcards.get("analysis")
            chosen = values(self.analyses[name] if name else wildcards)
            # Families are imported by name, which no import statement shows.
            engine = [choose_engine(chosen["spec"]).module] if "spec" in chosen else []
            modules = [f"partialpool.engines.{module}" for module in engine]
            code = digest(code_files(self.root / "scripts" / f"{rule}.py", *modules))
            return {**chosen, "code": code, "crashed": self._last_crash(rule, wildcards)}

        return of

    def _last_crash(self, rule: str, wildcards: Wildcards) -> int | None:
        """Changes when a job has carried on past an accident, so that the next run repeats it."""
        if name := wildcards.get("analysis"):
            marker = self.folder(name) / "logs" / f"{rule}.crash"
        else:
            marker = self.folder(".logs") / f"{wildcards.get('program', rule)}.crash"
        return marker.stat().st_mtime_ns if marker.exists() else None

    def threads(self, alone: Callable[[Analysis], int] = lambda _: 1) -> Callable[..., int]:
        return self.each(lambda analysis: resources.WORKERS if analysis.by else alone(analysis))

    def _rows(self, analysis: Analysis) -> float:
        data = Path(self._locate(analysis.data)) if analysis.data else None
        return resources.estimated_rows(analysis, data)

    def analytic_threads(self) -> Callable[..., int]:
        return self.threads(lambda a: resources.analytic_threads(a, self._rows(a)))

    def resources(
        self, appetite: resources.Appetite = resources.ORDINARY
    ) -> dict[str, Callable[..., int]]:
        def mem_mb(wildcards: Wildcards, threads: int, attempt: int) -> int:
            analysis = self.analyses[wildcards.analysis]
            return resources.memory_mb(appetite, self._rows(analysis), threads, attempt)

        def runtime(wildcards: Wildcards, attempt: int) -> int:
            analysis = self.analyses[wildcards.analysis]
            return resources.minutes(appetite, self._rows(analysis), bool(analysis.by), attempt)

        return {"mem_mb": mem_mb, "runtime": runtime}
