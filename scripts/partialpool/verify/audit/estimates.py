"""The published estimates from raw effects, by plain averages over the rows."""

import numpy as np
import pandas as pd

from partialpool.arrays import Floats
from partialpool.model.description import Model
from partialpool.verify.audit.rows import PlainRows


class PlainEstimates:
    """For one draw of the coefficients."""

    def __init__(self, model: Model, rows: PlainRows, state: dict[str, float]) -> None:
        self.model, self.rows, self.state = model, rows, state
        self.indices = [index for index in (rows.parent, rows.group) if index is not None]
        self.varying = list(map(self._varying_columns, self.indices))

    def _varying_columns(self, index: np.ndarray) -> set[str]:
        found = set(self.model.slopes)
        for column in self.rows.columns.values():
            ranges = pd.Series(column.values).groupby(index).agg(["min", "max"])
            if (ranges["min"] < ranges["max"]).any():
                found.add(column.source)
        return found

    def mean_outcome(
        self, unit: int, level: float, slopes: dict[str, float], at_centre: bool
    ) -> float:
        """Over all rows, with the unit's own traits. `level` is on the link scale.

        `at_centre` puts the numeric predictors that vary within units at their centres.
        """
        depth = int((self.rows.group == unit).any() and len(self.indices) > 1)
        own_row, rows = int((self.indices[depth] == unit).argmax()), self.rows
        linear: Floats = level + rows.offset
        for name, column in rows.columns.items():
            coefficient = slopes[name] if name in slopes else self.state[f"coef[{name}]"]
            if column.source not in self.varying[depth]:
                linear = linear + coefficient * column.values[own_row]
            elif column.is_category or not at_centre:
                linear = linear + coefficient * column.values
        return float(np.average(self.model.likelihood.mean(linear), weights=rows.size))
