"""Counts of events with exposure and covariates, as the engines of gamma rates read them."""

import math
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, blocks, sum_by
from partialpool.engines.approximation import Working, cell_moments
from partialpool.engines.kernels import Tally, gamma_poisson
from partialpool.integrate.condensing import condense, on_log_scale
from partialpool.integrate.effect_integral import LogLikelihood
from partialpool.model.design import Design
from partialpool.model.priors.defaults import typical_rate
from partialpool.ragged import Ragged, merge_equal_rows, sets_of
from partialpool.special import bounded_exp


class EventCounts:
    def __init__(self, data: Design) -> None:
        self.rows = merge_equal_rows(data)
        self.design, self.cells = self.rows.covariate_matrix(), sets_of(self.rows.group)
        self.events = sum_by(self.rows.group, self.rows.outcome, data.group_count)
        self.exposure = sum_by(self.rows.group, self.rows.size, data.group_count)
        self.typical_rate = typical_rate(self.events, self.exposure, 0)
        self.log_pooled_rate = math.log((self.events.sum() + 0.5) / self.exposure.sum())
        self.event_weighted = np.append(self.events.sum(), self.rows.outcome @ self.design)
        self.tally = Tally(self.events)
        # The likelihood is summed over these cells alone. Covariates keep every cell apart.
        places = on_log_scale(self.exposure * (not data.covariates))[:, None]
        both = np.column_stack([np.ones(data.group_count), self.events])
        self.summed, weights = condense(places, both, apart=data.parent)
        self.summed_repeats, self.summed_events = weights.T.copy()
        self.summed_rows = int(self.cells.lengths[self.summed].sum())

    def adjusted_exposure(self, coefficients: Floats, cells: Ints) -> Floats:
        """Each cell's exposure times exp(z'γ), broadcastable to (K, cells)."""
        if not coefficients.shape[1] or not len(cells):
            return self.exposure[None, cells]
        sets = self.cells.select(cells)
        design, exposure = self.design[sets.items].T, self.rows.size[sets.items]
        parts = blocks(len(coefficients), len(exposure))
        return np.vstack([sets.total(np.exp(coefficients[k] @ design) * exposure) for k in parts])

    def working(self, fixed: Floats, effects: Floats) -> Working:
        cell, count = self.rows.group, len(self.events)
        fitted = self.rows.size * np.exp(fixed[0] + self.design @ fixed[1:] + effects[cell])
        # Within a cell the events are multinomial, so its observed total sets the information.
        boost = self.events / (sum_by(cell, fitted, count) + 1e-12)
        scores = self.rows.outcome - fitted
        information, rows, within = cell_moments(cell, count, self.design, fitted, scores, boost)
        rows[:, -1] += effects
        return Working(information, information, rows, within)

    def log_kernel(self, sets: Ragged, shape: Floats, fixed: Floats) -> LogLikelihood:
        """By set of summed cells, the part of the log likelihood that an effect moves."""
        exposure = self.adjusted_exposure(fixed[:, 1:], self.summed[sets.items])
        expected = bounded_exp(fixed[:, :1]) * exposure
        events, repeats = self.summed_events[sets.items], self.summed_repeats[sets.items]

        def likelihood(nodes: Ints, effects: Floats) -> Floats:
            return gamma_poisson(
                sets, shape[nodes, None], expected[nodes], events, repeats, effects
            )

        return likelihood

    def effect_free(self, shape: Floats, fixed: Floats) -> Floats:
        """The rest of the log likelihood, over all cells."""
        return np.asarray(fixed @ self.event_weighted + self.tally.excess(shape))

    def distinguishing(self) -> Floats:
        """A column that keeps cells apart when covariates make their totals insufficient."""
        return np.arange(len(self.events), dtype=np.float64) * bool(self.design.shape[1])

    def for_stan(self, spot: Ints) -> dict[str, Any]:
        """`spot` lists the cells that the program draws."""
        summed, drawn = self.cells.select(self.summed), self.cells.select(spot)
        return {
            "cells": len(self.summed),
            "N": len(summed.items),
            "cell_start": summed.starts_for_stan(),
            "exposure": self.rows.size[summed.items],
            "covariates": self.design[summed.items],
            "cell_repeats": self.summed_repeats,
            "events": self.summed_events,
            "event_weighted": self.event_weighted,
            "distinct": len(self.tally.values),
            "count": self.tally.values,
            "repeats": self.tally.repeats,
            "spot_cells": len(spot),
            "spot_rows": len(drawn.items),
            "spot_start": drawn.starts_for_stan(),
            "spot_exposure": self.rows.size[drawn.items],
            "spot_covariates": self.design[drawn.items],
            "spot_events": self.events[spot],
        }
