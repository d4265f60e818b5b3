"""What data to simulate. The Snakefile imports this, so it imports nothing heavy."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class ColumnPlan:
    """A column that takes `values` in turn or, if there are none, is drawn from a normal."""

    values: tuple[str | float, ...] = ()
    mean: float = 0.0
    sd: float = 1.0
    per: str | None = None  # the column of labels within whose levels it is constant


@dataclass(frozen=True)
class SimulationPlan:
    # The levels of each column of labels: of a nested one, those in each level around it.
    # There are none on the design of a file.
    groups: tuple[int, ...]
    size: float  # rows, trials or exposure in each group; for a formula, rows in each cell
    truth: dict[str, float] = field(default_factory=dict)
    center: bool = True
    # Formulas make a table and read it as a file is read, with these keys.
    reading: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, ColumnPlan] = field(default_factory=dict)  # all but labels and outcomes
    trials: int = 1  # in each row
