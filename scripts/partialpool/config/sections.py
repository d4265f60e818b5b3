"""The keys that hold further keys."""

from typing import Annotated

from pydantic import Field

from partialpool.config.limits import MAX_CHAINS, MAX_ITERATIONS, MAX_REPLICATES
from partialpool.config.values import (
    Count,
    Fraction,
    Label,
    Listed,
    NonNegative,
    Number,
    Positive,
    Section,
    Text,
)


class Sampler(Section):
    chains: Annotated[Count, Field(ge=2, le=MAX_CHAINS)] = 4
    draws: Annotated[Count, Field(le=MAX_ITERATIONS)] | None = None
    warmup: Annotated[Count, Field(le=MAX_ITERATIONS)] | None = None
    adapt_delta: Fraction | None = None


class Recover(Section):
    replicates: Annotated[Count, Field(ge=2, le=MAX_REPLICATES)] = 200
    sizes: Annotated[tuple[Positive, ...], Listed] = ()  # none: chosen around simulate.size
    spreads: Annotated[tuple[NonNegative, ...], Field(min_length=1), Listed] = (0.5, 1.0, 2.0)


class Calibrate(Section):
    replicates: Annotated[Count, Field(ge=2, le=MAX_REPLICATES)] = 200


class Simulate(Section):
    groups: Annotated[tuple[Count, ...], Field(min_length=1, max_length=2), Listed]
    size: Positive
    truth: dict[str, Number] = Field(default_factory=dict)


class ArmColumns(Section):
    """The columns of one arm, in a file with a row per study."""

    events: Text | None = None
    trials: Text | None = None
    mean: Text | None = None
    sd: Text | None = None
    n: Text | None = None


class Arm(Section):
    """The column that tells the arms apart, in a file with a row per arm or per subject."""

    column: Text
    control: Label
    treated: Label | None = None
