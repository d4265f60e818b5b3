"""A formula's residuals: each factor's fitted effects, and what all of them leave of the rows."""

import numpy as np

from partialpool.arrays import Floats, blocks
from partialpool.checks.refit import Refit, orthonormal
from partialpool.checks.residuals import Residuals, Split
from partialpool.checks.scopes import GROUPS, SLOPES, Scope
from partialpool.engines.multilevel.core import Multilevel
from partialpool.model.design import Design
from partialpool.model.draws import State
from partialpool.model.nesting import by_level
from partialpool.model.priors.centring import constant_columns


class FormulaResiduals(Residuals):
    def __init__(self, engine: Multilevel, state: State, rows: Design, pilot: Floats) -> None:
        assert rows.coding
        super().__init__(engine.model, rows)
        self.refit, self.loadings, self.traits = Refit(engine, state, rows), {}, []
        for at, (factor, columns) in enumerate(zip(rows.factors, rows.coding.varying, strict=True)):
            if constant_columns(rows.coding, columns):  # the level where the data's centre is
                self.loadings[Scope.of(engine.model, GROUPS, at)] = rows.varying_matrix(at).mean(
                    axis=0
                )
            for column, unit in zip(columns, np.eye(len(columns)), strict=True):
                if column.parts:
                    self.loadings[Scope.of(engine.model, SLOPES, at, column.name)] = unit
            constant = (by_level(factor, values) for values in rows.fixed_matrix().T)
            traits = [np.ones(len(factor.labels)), *(own for own in constant if own is not None)]
            self.traits.append(orthonormal(np.column_stack(traits)))
        # A factor with a level for each row leaves nothing within it.
        self.free = np.full(
            rows.row_count, all(len(f.labels) < rows.row_count for f in rows.factors)
        )
        parts = [self._fitted(pilot[block])[0] for block in blocks(len(pilot), rows.row_count)]
        self.calibrate(
            {scope: np.vstack([part[scope] for part in parts]) for scope in self.loadings}
        )

    def _fitted(self, outcomes: Floats) -> tuple[dict[Scope, Floats], Floats]:
        effects, linear = self.refit(np.ascontiguousarray(outcomes.T))
        found = {}
        for scope, loading in self.loadings.items():
            # The coefficients of the levels' traits were fitted to the real effects, and so must be
            # to the replicated ones.
            values, traits = (loading @ effects[scope.factor]).T, self.traits[scope.factor]
            is_full = traits.shape[0] == traits.shape[1]
            found[scope] = 0 * values if is_full else values - values @ traits @ traits.T
        return found, linear

    def split(self, outcomes: Floats) -> Split:
        summaries, linear = self._fitted(outcomes)
        within = self.refit.working.residuals(outcomes.T, linear)
        return Split(
            outcomes, self.standardised(summaries), np.ascontiguousarray(within.T), linear.T
        )

    def expected_zeros(self, split: Split) -> Floats:
        assert split.linear is not None
        likelihood, zeros = self.refit.working.likelihood, np.zeros(self.rows.row_count)
        return np.asarray(
            np.exp(likelihood.log_likelihood(zeros, self.rows.size, split.linear)).sum(axis=1)
        )
