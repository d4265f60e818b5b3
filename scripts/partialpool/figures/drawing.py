"""Choose an analysis's figures from what its record holds, and save them."""

from pathlib import Path

from partialpool.figures.drawn import Drawn
from partialpool.record import AnalysisRecord


def draw_figures(record: AnalysisRecord, folder: Path) -> list[Drawn]:
    folder.mkdir(parents=True, exist_ok=True)
    return []
