"""What a user may ask of the sampler. The Snakefile imports this, so it imports nothing heavy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SamplerSettings:
    chains: int = 4
    draws: int | None = None  # None leaves the choice to the sampler
    warmup: int | None = None
    adapt_delta: float | None = None
    is_one_of_many: bool = False  # a value of `by`
