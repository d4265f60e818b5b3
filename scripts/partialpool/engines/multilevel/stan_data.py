"""The data of stan/multilevel.stan.

Stan has no sparse Cholesky factor, so it sorts the terms into three kinds. It eliminates the *nest*
group by group, and a few small crossed terms densely with the coefficients. It *samples* the other
crossed terms, standardised by the normal approximation at the mode.
"""

from itertools import combinations_with_replacement
from typing import Any, cast

import numpy as np
from scipy import sparse

from partialpool.arrays import LARGEST_STAN_INTEGER, Floats, Ints, distinct_rows
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.latent import LatentFormula
from partialpool.engines.multilevel.layout import Layout, Term
from partialpool.engines.series import NO_SERIES
from partialpool.errors import UserError
from partialpool.model.likelihoods.protocol import LatentLikelihood
from partialpool.model.priors.density import for_stan

_MOST_DENSE = 36  # crossed effects
_FEW_LEVELS = 12  # leave an sd so open that only the exact algebra can follow it
_MOST_DIRECTIONS, _NEARLY_ROUND = 150, 0.3


def _csr(name: str, matrix: Any) -> dict[str, Any]:
    found = sparse.csr_array(matrix)
    parts = {
        "count": found.nnz,
        "values": found.data,
        "columns": found.indices + 1,
        "starts": found.indptr + 1,
    }
    return {f"{name}_{part}": values for part, values in parts.items()}


def _sparse_columns(terms: list[Term], rows: int) -> Any:
    parts = [
        sparse.csr_array((column, (np.arange(rows), term.index)), shape=(rows, term.levels))
        for term in terms
        for column in term.columns.T
    ]
    return sparse.hstack([sparse.csr_array((rows, 0)), *parts], format="csr")


def _padded(matrices: list[Floats], size: int) -> list[Floats]:
    return [np.pad(matrix, (0, size - len(matrix))) for matrix in matrices]


class StanLayout:
    """Stan's vector holds the nest, the small crossed terms, the coefficients, then the rest."""

    def __init__(self, engine: Multilevel) -> None:
        self.engine, layout = engine, engine.layout
        small, self.sampled, size = list[int](), list[int](), 0
        for at in sorted(layout.crossed, key=lambda at: layout.terms[at].levels):
            term = layout.terms[at]
            is_small = term.levels < _FEW_LEVELS or size + term.size <= _MOST_DENSE
            (small if is_small else self.sampled).append(at)
            size += term.size * is_small
        self.order = [*layout.nest, *small, *self.sampled]
        # A spread beyond the standard errors is an effect for each row, inside the nest.
        rows = len(layout.fixed)
        self.has_row_effects = engine.model.has_sd and engine.model.dispersed
        own = [Term(np.arange(rows), rows, np.ones((rows, 1)))] * self.has_row_effects
        self.nest = own + [layout.terms[at] for at in layout.nest]
        self.small, self.large = ([layout.terms[at] for at in own] for own in (small, self.sampled))
        eliminated = [layout.places(at).ravel() for at in (*layout.nest, *small)]
        parts = [*eliminated, np.arange(layout.effect_count, layout.size)]
        parts += [layout.places(at).ravel() for at in self.sampled]
        self._parts = np.concatenate(parts)
        is_exact = engine.model.has_sd
        self.sampled_count = sum(term.size for term in self.large) if is_exact else layout.size

    def _drawn(self, written: Ints) -> tuple[Ints, Ints]:
        """The levels of the innermost term that these places need, which alone are in Stan's
        vector. Then, for each place of the engine's vector, that in Stan's."""
        layout = self.engine.layout
        if self.has_row_effects:
            return np.zeros(1, np.int64), self._parts.argsort() + 1
        places = layout.places(layout.nest[0])
        levels = np.flatnonzero(np.isin(places, written).any(axis=0))
        order = np.append(places[:, levels], self._parts[places.size :])
        position = np.full(layout.size, -1)
        position[order] = np.arange(len(order))
        return levels, position

    def _of_scales(self) -> dict[str, Any]:
        scales, mode = self.engine.scales, self.engine.modes[0]
        terms = [*self.nest, *self.small, *self.large]
        widest = max(term.width for term in terms)
        return {
            "terms": len(terms),
            "nested": len(self.nest),
            "eliminated": len(self.nest) + len(self.small),
            "width": [term.width for term in terms],
            "levels": [term.levels for term in terms],
            "blocks": len(scales.blocks),
            "block_term": [
                self.order.index(b.term) + 1 + self.has_row_effects for b in scales.blocks
            ],
            "block_start": [block.columns.start + 1 for block in scales.blocks],
            "block_size": [len(block.sds) for block in scales.blocks],
            "block_basis": _padded([prior.basis for prior in scales.priors], widest),
            "is_carried": [int(prior.is_carried) for prior in scales.priors],
            "lkj_shape": [prior.shape for prior in scales.priors],
            "owns": len(scales.own),
            "has_row_effects": int(self.has_row_effects),
            "positive_prior": list(map(for_stan, scales.positive_priors)),
            "coordinates": len(mode.position),
            "centre": mode.position + scales.origin,
            "spread": np.sqrt(np.diag(mode.covariance)).clip(0, 1),
        }

    def _of_locations(self) -> dict[str, Any]:
        engine, (rows, targets) = self.engine, self.engine.prior_rows
        return {
            "fixed": len(engine.origin),
            "cuts": len(engine.locations.cuts),
            "locations": len(engine.locations.names),
            "origin": engine.locations.of_columns @ engine.origin,
            "rotation": engine.locations.of_columns @ engine.rotation,
            "prior_count": len(rows),
            "prior_rows": rows,
            "prior_targets": targets,
            "prior_moments": engine.prior,
        }

    def _upper(self) -> Term:
        """The nest but for its innermost term, as one term with the levels of its second."""
        rows = len(self.nest[0].index)
        if len(self.nest) == 1:
            return Term(np.zeros(rows, np.int64), 1, np.empty((rows, 0)))
        columns = np.hstack([term.columns for term in self.nest[1:]])
        return Term(self.nest[1].index, self.nest[1].levels, columns)

    def _of_elimination(self, weights: Floats, shifts: Floats, drawn: Ints) -> dict[str, Any]:
        """Eliminating a group of the innermost term takes S' G S from the moments around it, where
        S holds the group's cross-products with their columns. G depends only on the scales and on
        the group's own cross-products, its *design*. So it is all a fixed matrix times G."""
        fixed, inner, upper = self.engine.layout.fixed, self.nest[0], self._upper()
        has_upper, given = len(self.nest) > 1, (weights[None], shifts[None])
        layout = Layout([inner, *[upper] * has_upper, *self.small], fixed, range(1 + has_upper))
        moments = layout.moments(*given)
        own, around = np.split(moments.nest[0][:, 0], [inner.width], axis=1)
        first, design = distinct_rows(*own.reshape(-1, inner.levels).astype(np.float64))
        by_design = sparse.csr_array((np.ones(inner.levels), (np.arange(inner.levels), design)))
        parent = layout.holders(0, 1) if has_upper else np.zeros(inner.levels, np.int64)
        size, columns = len(layout.dense) + 1, around.shape[1]
        row, column = np.tril_indices(size)
        unpack = np.zeros((size, size), np.int64)
        unpack[row, column] = unpack[column, row] = np.arange(len(row))
        of_dense, of_upper = [], []
        for a, b in combinations_with_replacement(range(inner.width), 2):

            def products(i: int, others: slice, a: int = a, b: int = b) -> Floats:
                return np.asarray(
                    around[a, i] * around[b, others] + (a != b) * around[b, i] * around[a, others]
                )

            dense_columns = range(upper.width, columns)
            of_dense.append(
                np.vstack(
                    [products(i, slice(upper.width, i + 1)) @ by_design for i in dense_columns]
                )
            )
            values = np.ravel([products(i, slice(None)) for i in range(upper.width)])
            cells = (np.arange(upper.width * columns)[:, None] * upper.levels + parent).ravel()
            shape = upper.width * columns * upper.levels, len(first)
            of_upper.append(
                sparse.coo_array((values, (cells, np.resize(design, len(cells)))), shape)
            )
        dense = moments.dense[0]
        dense[-1, -1] = shifts**2 @ (1 / weights) if self.engine.model.has_sd else 0
        outer = [upper] * has_upper + self.small
        in_rows, weighted = _sparse_columns([inner], len(fixed)), sparse.diags_array(weights)
        of_outer = sparse.hstack([_sparse_columns(outer, len(fixed)), sparse.csr_array(fixed)])
        of_large = _sparse_columns(self.large, len(fixed))
        across = in_rows.T @ weighted @ of_outer
        coupling = sparse.hstack([in_rows, of_outer, of_large]).T @ weighted @ of_large
        holders = [
            Layout(self.nest, fixed, []).holders(at, at + 1) for at in range(1, len(self.nest) - 1)
        ]
        identity = np.broadcast_to(np.eye(inner.width)[..., None], own[..., first].shape)
        # Nested intercepts share a column of ones, so most rows of the update come several times.
        update = sparse.hstack(of_upper, format="csr")
        marks = update @ np.random.default_rng(0).normal(size=(update.shape[1], 2))
        distinct, update_row = distinct_rows(*marks.T)
        of_drawn = (np.arange(inner.width)[:, None] * inner.levels + drawn).ravel()
        return {
            "designs": len(first),
            "design": design + 1,
            "repeats": np.bincount(design),
            "inner_moments": np.concatenate([own[..., first], identity], axis=1)
            .reshape(inner.width, -1)
            .T,
            "inner_shifts": around[:, -1].ravel(),
            "dense": size - 1,
            "dense_moments": dense[row, column],
            "dense_update": np.hstack(of_dense),
            "unpack": unpack.ravel() + 1,
            "upper_width": upper.width,
            "upper_levels": upper.levels,
            "upper_moments": moments.nest[1].ravel() if has_upper else [],
            "holder_count": sum(map(len, holders)),
            "holder": np.concatenate([np.empty(0, np.int64), *holders]) + 1,
            "large": of_large.shape[1],
            "large_shifts": of_large.T @ shifts,
            "upper_updates": len(distinct),
            "upper_update_row": update_row + 1,
            "drawn": len(drawn),
            "drawn_level": drawn + 1,
            **_csr("upper_update", update[distinct]),
            **_csr("across", sparse.csr_array(across)[of_drawn]),
            **_csr("back", across.T if self.large else sparse.csr_array(across.shape[::-1])),
            **_csr("coupling", coupling),
        }

    def _of_sampled_terms(self) -> dict[str, Any]:
        """Each level gets a normal site that has its conditional precision at the mode. The few
        directions in which those leave the effects far from round are then rescaled."""
        if not self.sampled:
            return {"site_count": 0, "level_sites": [], "directions": 0, "axes": [], "stretch": []}
        engine, layout = self.engine, self.engine.layout
        normal = engine.approximation(engine.scales.at(engine.modes[0].position[None]))
        mean, probes = (own[0] for own in normal.probes())
        places = np.concatenate([layout.places(at).ravel() for at in self.sampled])
        moves = probes[:, places] / normal.sd[0]
        precision, sites, start = np.linalg.inv(moves.T @ moves), [], 0
        for at, term in zip(self.sampled, self.large, strict=True):
            own = start + np.arange(term.size).reshape(term.width, -1).T
            blocks, root = precision[own[:, :, None], own[:, None]], normal.roots[at][0]
            values, vectors = np.linalg.eigh(root.T @ blocks @ root)
            from_prior = np.linalg.inv(root).T @ vectors
            site = from_prior * (values[:, None] - 1).clip(0) @ from_prior.mT
            shift = blocks @ mean[places[own]][..., None]
            sites.append(np.concatenate([site, shift], axis=2).transpose(1, 2, 0).ravel())
            lower = np.linalg.cholesky(root.T @ blocks @ root)
            moves[:, own] = np.einsum("sjq,jqr->sjr", moves[:, own], np.linalg.inv(root).T @ lower)
            start += term.size
        variances, axes = np.linalg.eigh(moves.T @ moves)
        oddness = np.abs(np.log(variances)) / 2
        odd = np.argsort(-oddness)[: min(_MOST_DIRECTIONS, int((oddness > _NEARLY_ROUND).sum()))]
        flat = np.concatenate(sites)
        found = {"site_count": len(flat), "level_sites": flat, "directions": len(odd)}
        return found | {
            "axes": axes[:, odd] if len(odd) else [],
            "stretch": np.sqrt(variances[odd]) - 1,
        }

    def _of_rows(self, position: Ints) -> dict[str, Any]:
        engine = self.engine
        found: dict[str, Any] = NO_SERIES | {"series_place": []}
        if not isinstance(engine, LatentFormula):
            found |= {name: [] for name in ("outcome", "sizes", "row_offset", "predictors")}
            found |= {"effect_place": [], "effect_factor": []}
            return found | {"family": 0, "N": 0, "row_count": len(engine.layout.fixed)}
        likelihood, rows = cast(LatentLikelihood, engine.model.likelihood), engine.visited
        layout, kept = rows.layout, np.flatnonzero(rows.size > 0)
        largest = (rows.size if likelihood.has_trials else rows.outcome).max()
        if likelihood.is_count and largest > LARGEST_STAN_INTEGER:
            raise UserError(f"A formula takes counts of at most {LARGEST_STAN_INTEGER:,}.")
        if rows.summed:
            places = layout.paths[0][:, rows.summed.series.groups]
            found = rows.summed.series.for_stan() | {"series_place": position[places] + 1}
        places = np.vstack([layout.places(at)[:, t.index] for at, t in enumerate(layout.terms)])
        return found | {
            "family": likelihood.stan_code,
            "N": len(kept),
            "row_count": len(kept),
            "outcome": rows.outcome[kept],
            "sizes": rows.size[kept],
            "row_offset": rows.offset[kept]
            + (0 if likelihood.has_trials else np.log(rows.size[kept])),
            "predictors": layout.fixed[kept],
            "effect_place": position[places[:, kept]] + 1,
            "effect_factor": np.hstack([term.columns for term in layout.terms])[kept].T,
        }

    def data(self, written: Ints) -> dict[str, Any]:
        """Stan writes the draws of these places of the engine's vector."""
        drawn, position = self._drawn(written)
        return {
            **self._of_scales(),
            **self._of_locations(),
            **self._of_elimination(*self.engine.sites(), drawn),
            **self._of_sampled_terms(),
            **self._of_rows(position),
            "written_count": len(written),
            "written": position[written] + 1,
        }
