"""Counts of events with exposure and covariates, as both Poisson families read them."""

import math
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, blocks, sum_by
from partialpool.engines.approximation import Working, cell_moments
from partialpool.engines.base import coefficient_names, stacked
from partialpool.engines.protocol import State
from partialpool.integrate.condensing import condense, on_log_scale
from partialpool.model.design import Design
from partialpool.model.priors.defaults import LINK_SD, coefficient_priors, typical_rate
from partialpool.model.priors.grammar import Prior
from partialpool.ragged import merge_equal_rows, sets_of, tally
from partialpool.special import log_rising_excess

_LARGEST_MEAN = 1e18  # NumPy draws no Poisson counts past this


class EventCounts:
    def __init__(self, data: Design) -> None:
        self.rows = merge_equal_rows(data)
        self.design, self.cells = self.rows.covariate_matrix(), sets_of(self.rows.group)
        self.events = sum_by(self.rows.group, self.rows.outcome, data.group_count)
        self.exposure = sum_by(self.rows.group, self.rows.size, data.group_count)
        self.typical_rate = typical_rate(self.events, self.exposure, 0)
        self.log_pooled_rate = math.log((self.events.sum() + 0.5) / self.exposure.sum())
        self.event_weighted = np.append(self.events.sum(), self.rows.outcome @ self.design)
        self.count, self.repeats = tally(self.events)
        # The likelihood is summed over these cells alone. Covariates keep every cell apart.
        places = on_log_scale(self.exposure * (not data.covariates))[:, None]
        both = np.column_stack([np.ones(data.group_count), self.events])
        self.summed, weights = condense(places, both, apart=data.parent)
        self.summed_repeats, self.summed_events = weights.T.copy()
        self.summed_rows = int(self.cells.lengths[self.summed].sum())
        self.shared_priors = {"shape": Prior("lognormal", (2, LINK_SD))} | coefficient_priors(
            data, LINK_SD
        )

    def adjusted_exposure(self, coefficients: Floats, cells: Ints) -> Floats:
        """Each cell's exposure times exp(z'γ), broadcastable to (K, cells)."""
        if not coefficients.shape[1] or not len(cells):
            return self.exposure[None, cells]
        sets = self.cells.select(cells)
        design, exposure = self.design[sets.items].T, self.rows.size[sets.items]
        parts = blocks(len(coefficients), len(exposure))
        return np.vstack([sets.total(np.exp(coefficients[k] @ design) * exposure) for k in parts])

    def rising_excess(self, shape: Floats) -> Floats:
        return log_rising_excess(shape[:, None], self.count) @ self.repeats

    def working(self, fixed: Floats, effects: Floats) -> Working:
        cell, count = self.rows.group, len(self.events)
        fitted = self.rows.size * np.exp(fixed[0] + self.design @ fixed[1:] + effects[cell])
        # Within a cell the events are multinomial, so its observed total sets the information.
        boost = self.events / (sum_by(cell, fitted, count) + 1e-12)
        scores = self.rows.outcome - fitted
        information, rows, within = cell_moments(cell, count, self.design, fitted, scores, boost)
        rows[:, -1] += effects
        return Working(information, information, rows, within)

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
            "distinct": len(self.count),
            "count": self.count,
            "repeats": self.repeats,
            "spot_cells": len(spot),
            "spot_rows": len(drawn.items),
            "spot_start": drawn.starts_for_stan(),
            "spot_exposure": self.rows.size[drawn.items],
            "spot_covariates": self.design[drawn.items],
            "spot_events": self.events[spot],
        }


def coefficients_of(state: State, data: Design) -> Floats:
    return stacked(state, coefficient_names(data))


def draw_events(state: State, rates: Floats, rows: Design, rng: np.random.Generator) -> Floats:
    """`rates` has a column for each group of `rows`."""
    mean = rates[:, rows.group] * rows.size
    if rows.covariates:
        mean *= np.exp(coefficients_of(state, rows) @ rows.covariate_matrix().T)
    return rng.poisson(np.minimum(mean, _LARGEST_MEAN)).astype(np.float64)
