"""A formula's rows, and the log density of them and of the effects, with SciPy's densities."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from partialpool.arrays import Floats, Ints
from partialpool.model.description import Model
from partialpool.model.design import ParsedTable
from partialpool.model.formula.terms import parse_formula
from partialpool.verify.audit.formulas.columns import PlainColumn, Table, published_columns
from partialpool.verify.audit.rows import MismatchError, outcome_and_se

Draw = dict[str, float]


class PlainFormula:
    def __init__(
        self, parsed: ParsedTable, model: Model, names: list[str], labels: list[list[str]]
    ) -> None:
        """`names` are the published parameters, and `labels` each factor's published levels."""
        if complete := len(pd.DataFrame(parsed.left_out, copy=False).dropna()):
            raise MismatchError(f"{complete:,} rows were left out though they lack no value")
        self.model, self.formula, keys = model, parse_formula(str(model.formula)), parsed.keys
        texts = {n: c for n, c in parsed.columns.items() if isinstance(c, pd.Categorical)}
        numbers = {
            n: np.asarray(c) for n, c in parsed.columns.items() if n not in texts
        } | parsed.numbers
        ones = np.ones(len(next(iter(texts.values()))))
        table = Table(numbers, texts, ones, bool(keys["center"]))
        self._read_outcome(table, keys)
        # A column may be a category in the formula, and a number in another role such as `trials`.
        named = {*keys["categorical"], *(set(keys["reference"]) - set(self.formula.categories))}
        numbers = {name: values for name, values in numbers.items() if name not in named}
        self.table = replace(table, numbers=numbers, size=self.size)
        coefficients = [
            name.partition("[")[2][:-1] or "intercept"
            for name in names
            if model.kind_of(name) == "location" and not name.startswith("cut[")
        ]
        coefficients = ["intercept"] * bool(model.categories) + coefficients
        self.names = coefficients, [list(term.columns) for term in model.terms]
        self.fixed, self.varying = self.columns_of(self.table, True)
        found = (
            [c.name for c in self.fixed],
            [[c.name for bar in own for c in bar] for own in self.varying],
        )
        if found != self.names:
            raise MismatchError("the published terms are not the formula's")
        self.levels = [self._levels(*pair) for pair in zip(self.formula.bars, labels, strict=True)]

    def _read_outcome(self, table: Table, keys: dict[str, object]) -> None:
        formula, numbers = self.formula, dict(table.numbers)
        role = next(role for role in ("outcome", "successes", "events") if keys.get(role))
        response, name = formula.response, str(keys[role])
        if self.model.family == "lognormal" and keys.get("family") == "gaussian":
            response = response.arguments[0]
        if keys.get("categories"):
            places = pd.Index(self.model.categories).get_indexer(pd.Index(table.labels[name]))
            numbers[name] = places.astype(np.float64)
        elif not self.model.from_keys:
            numbers[name] = table.value(response)
        self.outcome, self.se = outcome_and_se(pd.DataFrame(numbers, copy=False), keys)
        size = keys.get("trials") or keys.get("exposure")
        self.size = numbers[str(size)] if size else table.size
        if formula.failures:
            self.size = (self.outcome + table.value(formula.failures)).round()
        self.offset = sum(
            (
                table.value(node)
                for node in formula.offsets
                if node.written() != f"log({keys.get('exposure')})"
            ),
            0 * table.size,
        )
        if risk := keys.get("expected"):
            self.offset = self.offset + stats.logistic.ppf(numbers[str(risk)])
        if self.model.categories and not keys.get("categories"):
            self.outcome = np.asarray(pd.Series(self.outcome).rank(method="dense") - 1)

    def columns_of(
        self, table: Table, check: bool = False
    ) -> tuple[list[PlainColumn], list[list[list[PlainColumn]]]]:
        """The shared columns, and by factor and correlated block those that vary."""
        varying = []
        for bars, names in zip(self.formula.bars.values(), self.names[1], strict=True):
            own = [(bar, published_columns(table, bar.terms, names, check)) for bar in bars]
            varying.append(
                [b for bar, c in own for b in ([c] if bar.correlated else [[x] for x in c])]
            )
        return published_columns(table, self.formula.terms, self.names[0], check), varying

    def _levels(self, columns: tuple[str, ...], labels: list[str]) -> Ints:
        frame = pd.DataFrame({at: self.table.labels[name] for at, name in enumerate(columns)})
        distinct = frame.drop_duplicates()
        joined = [":".join(row) for row in distinct.itertuples(index=False)]
        if sorted(joined) != sorted(labels):
            raise MismatchError(f"the labels are not those of {':'.join(columns)!r}")
        level = distinct.assign(level=pd.Index(labels).get_indexer(pd.Index(joined)))
        return np.asarray(frame.merge(level, how="left")["level"], dtype=np.int64)

    def linear(
        self,
        draw: Draw,
        effects: list[Floats],
        columns: tuple[list[PlainColumn], list[list[list[PlainColumn]]]] | None = None,
    ) -> Floats:
        """`effects` has, by factor, each column's effect in each row."""
        fixed, varying = columns or (self.fixed, self.varying)
        found = self.offset + sum(
            draw.get(self.model.coefficient_name(c.name), 0) * c.values for c in fixed
        )
        for blocks, own in zip(varying, effects, strict=True):
            found = found + sum(
                u * c.values for c, u in zip((c for b in blocks for c in b), own, strict=True)
            )
        return np.asarray(found)

    def log_likelihood(self, draw: Draw, effects: list[Floats]) -> float:
        """`effects` has, by factor, each column's effect at each level."""
        model, by_row = (
            self.model,
            [own[:, at] for own, at in zip(effects, self.levels, strict=True)],
        )
        mean, size = model.likelihood.mean(self.linear(draw, by_row)), self.size
        if model.has_sd:
            known = (model.known_sd or 0) if self.se is None else self.se
            size = np.sqrt(draw.get("sigma", 0) ** 2 + known**2) * size
        bound = model.likelihood_at({name: np.array([value]) for name, value in draw.items()})
        return float(bound.log_density(self.outcome, mean[None], size).sum(where=self.size > 0))

    def covariance(self, draw: Draw, factor: int, block: list[PlainColumn]) -> Floats:
        name = self.model.varying_name
        sds = np.array([draw[name("tau", column.name, factor)] for column in block])
        upper = np.array(
            [
                [
                    draw[name("rho", f"{a.name},{b.name}", factor)] if i < j else 0
                    for j, b in enumerate(block)
                ]
                for i, a in enumerate(block)
            ]
        )
        return np.asarray((upper + upper.T + np.eye(len(block))) * np.outer(sds, sds))

    def variances(self, draw: Draw) -> list[float]:
        """Each factor's, averaged over the rows, and then the residual one if there is any."""
        found = [0.0] * len(self.varying)
        for factor, blocks in enumerate(self.varying):
            for block in blocks:
                z = np.transpose([column.values for column in block])
                by_row = (z @ self.covariance(draw, factor, block) * z).sum(axis=1)
                found[factor] += float(np.average(by_row, weights=self.size))
        if self.model.has_sd:
            known = self.model.known_sd or 0
            noise = known**2 if self.se is None else 1 / float(np.median(self.se**-2))
            return [*found, draw.get("sigma", 0) ** 2 + noise]
        is_logit = self.model.likelihood.has_trials or bool(self.model.categories)
        return found + [float(stats.logistic.var())] * is_logit

    def log_effects(self, draw: Draw, effects: list[Floats]) -> float:
        found = 0.0
        for factor, (blocks, own) in enumerate(zip(self.varying, effects, strict=True)):
            for block, values in zip(
                blocks, np.split(own, np.cumsum(list(map(len, blocks)))), strict=False
            ):
                lower = np.linalg.cholesky(self.covariance(draw, factor, block))
                law = stats.multivariate_normal(cov=stats.Covariance.from_cholesky(lower))
                found += float(np.sum(law.logpdf(values.T)))
        return found
