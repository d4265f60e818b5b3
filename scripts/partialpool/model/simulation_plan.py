"""What data to simulate. The Snakefile imports this, so it imports nothing heavy."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class SimulationPlan:
    groups: tuple[int, ...]  # (groups,), or (parents, groups in each)
    size: float  # rows, trials or exposure in each group
    truth: dict[str, float] = field(default_factory=dict)
    center: bool = True
