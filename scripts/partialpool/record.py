"""All that is known of an analysis once its fits have run: what figures and the report get."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from partialpool.checks.results import Findings
from partialpool.compare.results import Pooling
from partialpool.config import Analysis
from partialpool.effects.results import PredictorEffects
from partialpool.engines.protocol import Engine
from partialpool.model.design import Design
from partialpool.outcome import Outcome
from partialpool.results import Sample, Solution, Tables, Verdict


@dataclass
class FitRecord:
    """Each part is read when first asked for, and is None if the fit failed before it was made."""

    outcome: Outcome
    seed: int
    load: Callable[[str], Any]

    @cached_property
    def data(self) -> Design | None:
        """The engine's own, if the fit got as far as having one."""
        return self.engine.data if self.engine else cast(Design | None, self.load("data"))

    @cached_property
    def engine(self) -> Engine | None:
        return cast(Engine | None, self.load("engine"))

    @cached_property
    def sample(self) -> Sample | None:
        return cast(Sample | None, self.load("sample"))

    @cached_property
    def solution(self) -> Solution | None:
        return cast(Solution | None, self.load("solution"))

    @cached_property
    def verdict(self) -> Verdict | None:
        return cast(Verdict | None, self.load("verdict"))

    @cached_property
    def answer(self) -> Tables | None:
        """The final tables, with their decision columns. Only a verified fit has them."""
        return cast(Tables | None, self.load("answer"))

    @cached_property
    def effects(self) -> PredictorEffects | None:
        return cast(PredictorEffects | None, self.load("effects"))

    @cached_property
    def pooling(self) -> Pooling | None:
        return cast(Pooling | None, self.load("pooling"))

    @cached_property
    def findings(self) -> Findings | None:
        return cast(Findings | None, self.load("findings"))


@dataclass(frozen=True)
class AnalysisRecord:
    name: str
    analysis: Analysis
    verification: dict[str, Any]  # the content of verification.json
    fits: Callable[[], Iterator[FitRecord]]  # fresh records, so that many need not be held at once

    @property
    def has_many_fits(self) -> bool:
        """False also for a `by` analysis whose file could not be read at all."""
        return "fits" in self.verification
