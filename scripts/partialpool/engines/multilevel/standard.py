"""The rows of population.csv that follow from the parameters, and each row's own mean."""

from typing import TYPE_CHECKING

import numpy as np

from partialpool.arrays import Floats
from partialpool.engines.multilevel.publishing import Publisher
from partialpool.model.design import Design
from partialpool.model.draws import LATENT, Effects, State

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel

RESIDUAL = "share[residual]"


class FormulaStandard:
    def __init__(self, engine: Multilevel) -> None:
        self.engine, data = engine, engine.data
        self.publishers = [Publisher(engine, at) for at in range(len(data.factors))]
        root = np.sqrt(data.size / data.size.sum())[:, None]
        matrices = map(data.varying_matrix, range(len(data.factors)))
        self._triangles = [np.linalg.qr(matrix * root, mode="r") for matrix in matrices]

    def variances(self, state: State) -> list[Floats]:
        """By factor, on the link scale. With slopes, z'Σz is averaged over the rows (Johnson 2014,
        "Extension of Nakagawa & Schielzeth's R²GLMM to random slopes models")."""
        pairs = zip(self._triangles, self.engine.scales.published_roots(state), strict=True)
        return [((triangle @ root) ** 2).sum(axis=(1, 2)) for triangle, root in pairs]

    def shares(self, state: State) -> State:
        """Each factor's share of the variance that the shared terms leave."""
        engine = self.engine
        names = (f"share[{term.factor}]" for term in engine.model.terms)
        variances = dict(zip(names, self.variances(state), strict=True))
        if (residual := engine.residual_variance(state)) is not None:
            name = RESIDUAL if RESIDUAL not in variances else "share[(residual)]"
            variances[name] = residual + np.zeros(len(state[engine.scales.sds[0]]))
        total = sum(variances.values())
        has_shares = len(variances) > 1 and not (
            engine.model.from_keys and len(self.publishers) == 1
        )
        return {name: own / total for name, own in variances.items()} if has_shares else {}

    def overall(self, state: State) -> State:
        found = {name: v for own in self.publishers for name, v in own.overall(state).items()}
        return self.shares(state) | found

    def linear(self, state: State, raw: Floats, rows: Design) -> Floats:
        """Each row's linear predictor. `raw` has the effects of the levels of `rows`."""
        found, start = self.engine.locations.by_column(state) @ rows.fixed_matrix().T, 0
        for at, factor in enumerate(rows.factors):
            for column in rows.varying_matrix(at).T:
                found += raw[:, start + factor.index] * column
                start += len(factor.labels)
        return np.asarray(found if rows.offset is None else found + rows.offset)

    def row_means(self, state: State, effects: Effects, rows: Design) -> Floats:
        return self.engine.model.likelihood.mean(self.linear(state, effects[LATENT], rows))
