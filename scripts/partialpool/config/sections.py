"""The keys that hold further keys."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Field, Tag

from partialpool.config.limits import MAX_CHAINS, MAX_ITERATIONS, MAX_REPLICATES
from partialpool.config.values import (
    Count,
    Fraction,
    Label,
    Labels,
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


class SimulatedColumn(Section):
    """`values` are taken in turn. Without them the column is normal."""

    values: Annotated[tuple[Label, ...], Listed] = ()
    mean: Number = 0.0
    sd: Positive = 1.0
    per: Text | None = None


def _as_values(column: Any) -> Any:
    return column if isinstance(column, Mapping) else {"values": column}


_Levels = Annotated[
    Annotated[Annotated[tuple[Count, ...], Listed], Tag("[list]")]
    | Annotated[dict[Text, Count], Tag("[by column]")],
    Discriminator(lambda value: "[by column]" if isinstance(value, Mapping) else "[list]"),
]
_Column = Annotated[
    SimulatedColumn, BeforeValidator(_as_values, json_schema_input_type=SimulatedColumn | Labels)
]


class Simulate(Section):
    """With `data`, the file has the design, and only `truth` is given."""

    groups: _Levels = ()
    size: Positive | None = None
    trials: Count | None = None
    columns: dict[Text, _Column] = Field(default_factory=dict)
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
