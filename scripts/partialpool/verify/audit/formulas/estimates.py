"""A level's published estimates from its raw effects, by plain averages over all rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
lazy from scipy import stats

from partialpool.arrays import Floats
from partialpool.verify.audit.formulas.columns import Table
from partialpool.verify.audit.formulas.rows import Draw, PlainFormula


def _is_constant_within(index: object, values: object) -> bool:
    return bool(
        pd.DataFrame({"level": index, "value": values}).drop_duplicates()["level"].is_unique
    )


class PlainLevels:
    def __init__(self, plain: PlainFormula, factor: int) -> None:
        self.plain, self.index, table = plain, plain.levels[factor], plain.table
        predictors = plain.formula.predictors
        self.constant = {
            n
            for n in predictors
            if _is_constant_within(self.index, (table.labels | table.numbers)[n])
        }
        # A variable that is made of a trait and of something else counts as mix.
        mixed = [v for v in plain.formula.variables if not set(v.columns) <= self.constant]
        self.is_ambiguous = any(self.constant.intersection(v.columns) for v in mixed)
        self.is_own = [_is_constant_within(self.index, other) for other in plain.levels]
        self.is_inside = [_is_constant_within(other, self.index) for other in plain.levels]

    def _as_if_in(self, level: int) -> Table:
        table, rows = self.plain.table, np.full(len(self.index), (self.index == level).argmax())
        numbers = {n: v[rows] if n in self.constant else v for n, v in table.numbers.items()}
        labels = {n: v[rows] if n in self.constant else v for n, v in table.labels.items()}
        return replace(table, numbers=numbers, labels=labels, fitted=table)

    def _means(self, draw: Draw, linear: Floats) -> dict[str, Floats]:
        """By row: the outcome's, and of each category's indicator."""
        model = self.plain.model
        if model.family == "lognormal" and self.plain.se is None:
            sd = np.hypot(draw.get("sigma", 0), model.known_sd or 0)
            return {"theta": np.exp(linear) * stats.lognorm.mean(sd)}
        if not model.categories:
            return {"theta": model.likelihood.mean(linear)}
        cuts = [-np.inf, *(v for name, v in draw.items() if name.startswith("cut[")), np.inf]
        shares = np.diff(stats.logistic.cdf(np.array(cuts)[:, None] - linear), axis=0)
        scores = pd.to_numeric(pd.Series(model.categories), errors="coerce").to_numpy(float)
        scores = np.arange(len(scores)) + 1.0 if np.isnan(scores).any() else scores
        found = {f"p[{name}]": own for name, own in zip(model.categories, shares, strict=True)}
        return found | {"theta": scores @ shares}

    def estimates(
        self, level: int, draw: Draw, effects: list[Floats], is_typical: bool
    ) -> dict[str, float]:
        """The means of the outcome, and the slopes on plain numeric columns."""
        plain, row, by_row, linearly = self.plain, (self.index == level).argmax(), [], []
        for own, index, is_own, is_inside in zip(
            effects, plain.levels, self.is_own, self.is_inside, strict=True
        ):
            values = own[:, index[[row]]] * (not is_typical) if is_own else own[:, index]
            if is_inside and not is_own:
                values = values - np.average(values, axis=1, weights=plain.size)[:, None]
            by_row.append(values)
            linearly.append(values * (is_own or not is_inside))
        if plain.se is not None or plain.model.family == "gaussian":
            by_row = linearly
        table = self._as_if_in(level)
        linear = plain.linear(draw, by_row, plain.columns_of(table))
        by_name = self._means(draw, linear)
        found = {name: float(np.average(v, weights=plain.size)) for name, v in by_name.items()}
        for name in (v.value for v in plain.formula.variables if v.kind == "column"):
            if name in table.numbers and name not in self.constant:
                step = 1e-5 * plain.table.numbers[name].std()
                moved = replace(table, numbers=table.numbers | {name: table.numbers[name] + step})
                change = np.subtract(
                    *(plain.linear(draw, linearly, plain.columns_of(t)) for t in (moved, table))
                )
                found[f"slope[{name}]"] = float(np.average(change, weights=plain.size) / step)
        return {} if self.is_ambiguous else found
