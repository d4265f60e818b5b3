"""What most likelihoods do alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

from partialpool.arrays import Floats
from partialpool.model.priors.grammar import Prior


class BaseLikelihood(ABC):
    """One with parameters of its own is a dataclass, with a field for each."""

    parameters: ClassVar[dict[str, str]] = {}
    is_additive = False
    latent_variance: float | None = None

    @abstractmethod
    def mean(self, linear: Floats) -> Floats: ...

    def given(self, state: Mapping[str, Floats], categories: Sequence[str]) -> Self:
        own: Any = self
        values = {name: state[name].reshape(-1, 1) for name in self.parameters if name in state}
        return replace(own, **values) if values else self

    def expectations(self, linear: Floats) -> dict[str, Floats]:
        return {"theta": self.mean(linear)}

    def default_priors(self, outcome: Floats, size: Floats) -> dict[str, Prior]:
        return {}
