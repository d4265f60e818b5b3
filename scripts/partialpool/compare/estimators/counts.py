"""What all estimators of counts have in common: observed against expected counts."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.compare.estimators.common_rate import CommonFit, fit_common, held_out_scores
from partialpool.compare.estimators.least_squares import extra_squares
from partialpool.compare.estimators.protocol import Estimates, Source, Summaries, Variation
from partialpool.compare.funnel_limits import Funnel
from partialpool.engines.approximation import cell_moments
from partialpool.engines.count_rows import CountRows
from partialpool.integrate.conditionals import Conditional
from partialpool.model.design import Design
from partialpool.model.priors.grammar import Prior
from partialpool.model.standardising import Standard

# Cochran's rule: the chi-square distribution serves while at most a fifth expect fewer than 5.
_FEW, _SPARSE_SHARE = 5, 0.2


def sparse_notes(expected: Floats, most: Floats) -> tuple[str, ...]:
    """From each group's expected count, and the highest that it could have."""
    few = np.count_nonzero(np.minimum(expected, most - expected) < _FEW)
    note = (
        f"{few:,} of {len(expected):,} groups have an expected count below {_FEW}, so the "
        "p-value is only a rough guide."
    )
    return (note,) if few > _SPARSE_SHARE * len(expected) else ()


class CountEngine(Protocol):
    data: Design
    cost: int

    @property
    def standard(self) -> Standard: ...

    def log_density(self, nodes: Floats) -> Floats: ...

    def conditional(self, nodes: Floats, units: Ints) -> dict[str, Conditional]: ...


class Counts(ABC):
    engine: CountEngine

    def __init__(self, rows: CountRows, priors: list[Prior]) -> None:
        """`priors` are normal ones for the intercept and coefficients of complete pooling."""
        self.rows, self.priors = rows, priors
        self.observed, self.size = rows.sets.total(rows.outcome), rows.sets.total(rows.size)
        self.is_trait = self.engine.standard.is_trait[-1]
        self.has_data = self.size > 0
        self.adjusted = bool(self.engine.data.covariates) or self.engine.data.offset is not None

    def by_unit(self, by_group: Floats) -> Floats:
        """With three levels, the parents' totals come first."""
        data = self.engine.data
        if data.parent is None:
            return by_group
        return np.append(sum_by(data.parent, by_group, len(data.parent_labels)), by_group)

    def case_mix(self, estimates: Estimates) -> Floats:
        """Each row's linear predictor, without the intercept and the traits of its group."""
        return self.rows.linear(np.append(0, self.coefficients(estimates) * ~self.is_trait))

    def coefficients(self, estimates: Estimates) -> Floats:
        return np.array([estimates[name] for name in self.engine.standard.names])

    def pooled_worth(self) -> Floats:
        """By unit, the share of all the data that its rate under complete pooling is worth.

        It is 1 unless traits set the unit apart, so that doubt about their coefficients counts.
        """
        curvature, standard = self.common.curvature, self.engine.standard
        own = np.where(standard.is_trait[standard.traits.factor], standard.traits.values, np.nan)
        gradient = np.column_stack([np.ones(len(own)), own])
        gradient = np.where(np.isnan(gradient), curvature[0] / curvature[0, 0], gradient)
        variance = (gradient @ np.linalg.inv(curvature) * gradient).sum(axis=1)
        return np.asarray(1 / (curvature[0, 0] * variance))

    @cached_property
    def common(self) -> CommonFit:
        start = np.zeros(self.rows.design.shape[1])
        total = self.size.sum()
        rate = (self.observed.sum() + 0.5) / (total + 1 / self.rows.likelihood.largest_mean)
        start[0] = (
            self.rows.likelihood.link(np.array(rate)) - self.rows.size @ self.rows.offset / total
        )
        return fit_common(self.rows, self.priors, start)

    def complete_log_scores(self) -> Floats:
        return held_out_scores(self.rows, self.priors, self.common)

    @abstractmethod
    def shrinkage(self, nodes: Floats, units: Ints) -> dict[str, Floats]: ...

    @abstractmethod
    def unpooled(self, estimates: Estimates, probabilities: Floats) -> Summaries: ...

    @abstractmethod
    def pooled(self, probabilities: Floats) -> Summaries: ...

    @abstractmethod
    def funnels(self, estimates: Estimates) -> tuple[Funnel, ...]: ...

    def empirical_bayes(
        self, maximum: Floats, units: Ints
    ) -> tuple[dict[str, Conditional], dict[str, Floats]]:
        return self.engine.conditional(maximum[None], units), self.shrinkage(maximum[None], units)

    def rests_on_maximum(self) -> bool:
        return True

    def without(self, group: int) -> Design:
        data = self.engine.data
        kept = data.group != group
        return replace(data, outcome=data.outcome * kept, size=data.size * kept)

    def observed_expected(self, estimates: Estimates) -> pd.DataFrame | None:
        rows, size, observed = self.rows, self.by_unit(self.size), self.by_unit(self.observed)
        linears = {"expected": rows.calibrated(self.case_mix(estimates))}
        if self.engine.data.offset is not None:
            linears["expected_outside"] = rows.offset
        expected = {
            name: self.by_unit(rows.sets.total(rows.moments(linear)[0]))
            for name, linear in linears.items()
        }
        crude = observed / np.where(size > 0, size, np.nan)
        return pd.DataFrame({"size": size, "crude_rate": crude, "observed": observed, **expected})

    def _score_test(self, linear: Floats, cell: Ints, parent: Ints | None) -> tuple[float, int]:
        """Pearson's statistic for cells (within parents), less what the coefficients absorb."""
        rows, (expected, variance) = self.rows, self.rows.moments(linear)
        information, means, within = cell_moments(
            cell, int(cell.max()) + 1, rows.design[:, 1:], variance, rows.outcome - expected
        )
        whole = within + means.T @ (information[:, None] * means)
        count = np.count_nonzero(information)
        if parent is not None:
            totals = sum_by(parent, information, int(parent.max()) + 1)
            sums = sum_by(parent, information[:, None] * means, len(totals))
            means -= (sums / np.where(totals > 0, totals, 1)[:, None])[parent]
            count -= np.count_nonzero(totals)
        # Squares within cells cancel in the difference, but each side must stay positive.
        within[-1, -1] = (
            (rows.outcome - expected) ** 2 / np.where(variance > 0, variance, 1)
        ).sum()
        return extra_squares(np.sqrt(information)[:, None] * means, int(count), within, whole)

    def variation(self, estimates: Estimates) -> Variation:
        rows, parent = self.rows, self.engine.data.parent
        linear = rows.calibrated(rows.linear(self.common.fixed))
        sources = [Source("between groups", *self._score_test(linear, rows.group, None))]
        if parent is not None:
            explained = rows.linear(np.append(0, self.coefficients(estimates)))
            local = rows.calibrated(explained, parent[rows.group])
            inner = Source("groups within parents", *self._score_test(local, rows.group, parent))
            outer = self._score_test(linear, parent[rows.group], None)
            sources += [Source("between parents", *outer, inner if inner.df > 0 else None), inner]
        expected = rows.sets.total(rows.moments(linear)[0])[self.has_data]
        notes = sparse_notes(expected, self.size[self.has_data] * rows.likelihood.largest_mean)
        return Variation("chi-square test", tuple(sources), notes=notes)
