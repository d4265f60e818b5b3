"""What the engines of formulas do alike.

A state of these engines holds every raw effect under LATENT: factor after factor, and within a
factor column after column. The engine's *units* are the levels of one factor, the leading one, and
`panels` has the same engine as each factor sees it.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.config.limits import (
    MAX_CROSSED,
    MAX_CROSSED_CELLS,
    MAX_CROSSED_LATENT,
    MAX_CROSSED_ROWS,
)
from partialpool.engines.base import DrawsOutcomes
from partialpool.engines.multilevel.elimination import Elimination
from partialpool.engines.multilevel.layout import Layout, Term
from partialpool.engines.multilevel.locations import Locations
from partialpool.engines.multilevel.publishing import Publisher
from partialpool.engines.multilevel.scales import Scales, Values, blocks_of
from partialpool.engines.multilevel.standard import FormulaStandard
from partialpool.errors import UserError
from partialpool.integrate.evaluation import in_blocks
from partialpool.integrate.modes import Coordinate, Mode, find_modes
from partialpool.model.description import Model
from partialpool.model.design import Cases, Design
from partialpool.model.draws import LATENT, Effects, State
from partialpool.model.nesting import largest_nest
from partialpool.model.priors.choice import choose_priors
from partialpool.model.priors.grammar import Prior


@dataclass(frozen=True)
class Defaults:
    """What a likelihood and its outcomes say of the default priors, on the link scale."""

    level: float
    coefficient_sd: float
    effect_scale: float
    priors: dict[str, Prior]  # of the likelihood's own parameters
    rough: dict[str, float]  # values of those, and of the gaps between cut points


@dataclass(frozen=True)
class WeightedDraws:
    """Some draws at each node, node after node."""

    state: State
    log_weights: Floats  # their mean at a node estimates the posterior density there, unbiasedly
    log_proposal: Floats  # this and the weight add up to the log joint density, but for a constant


def _require_room(data: Design, model: Model, nest: list[int]) -> None:
    sizes = [len(f.labels) * len(t.columns) for f, t in zip(data.factors, model.terms, strict=True)]
    nested = sum(sizes[at] for at in nest)
    crossed = sum(sizes) - nested
    most = min(MAX_CROSSED if model.has_sd else MAX_CROSSED_LATENT, MAX_CROSSED_CELLS // nested)
    if not model.has_sd:
        most = min(most, MAX_CROSSED_ROWS // data.row_count)
    if crossed > most:
        others = " and ".join(t.factor for at, t in enumerate(model.terms) if at not in nest)
        raise UserError(
            f"formula: the {nested:,} effects of {model.terms[nest[0]].factor} are crossed with "
            f"{crossed:,} of {others}. For a {model.family} model of this size, the limit on the "
            f"second number is {most:,}. Use `where` or `by` to fit a part."
        )


class Multilevel(DrawsOutcomes, ABC):
    draw_block = 4_000_000
    population: tuple[str, ...]
    coordinates: tuple[Coordinate, ...]
    cost: int  # roughly, the numbers that one elimination from all rows works through
    prior: Floats  # see `prior_moments`

    def __init__(self, data: Design, model: Model, rows: Design, defaults: Defaults) -> None:
        """`rows` are those that the density sums over: the data's, perhaps merged and reordered."""
        assert data.coding
        pairs = zip(model.terms, data.coding.varying, strict=True)
        terms = tuple(replace(term, columns=tuple(c.name for c in own)) for term, own in pairs)
        self.model = model = replace(model, terms=terms, categories=data.categories)
        self.data = data = replace(data, lead=model.lead)
        nest = largest_nest(data.factors, [len(term.columns) for term in terms])
        _require_room(rows, model, nest)
        self.locations = Locations(data, model, defaults.level, defaults.coefficient_sd)
        blocks = blocks_of(data, model)

        def priors_if(centred: list[bool]) -> dict[str, Prior]:
            found = dict(self.locations.default_priors)
            for block, own in zip(blocks, centred, strict=True):
                found |= block.default_priors(defaults.effect_scale, own)
            return choose_priors(found | defaults.priors, model)

        # A user's prior is on the published sds, and then so are the rest of its block's.
        first = priors_if([True] * len(blocks))
        self.priors = priors_if(
            [all(first[n].centred for n in b.sds + b.correlations) for b in blocks]
        )
        self.population = tuple(self.priors)
        self.scales = Scales(
            blocks,
            self.priors,
            defaults.effect_scale / 2,
            defaults.rough,
            self._scale_coordinate(data),
        )
        self.coordinates = self.scales.coordinates

        # The engines' coefficients are those of orthogonal columns, which keeps sums well scaled.
        basis, triangle = np.linalg.qr(rows.fixed_matrix())
        self.rotation = np.linalg.inv(triangle) * np.sqrt(rows.row_count)
        self.origin = np.zeros(len(triangle))
        self.layout = Layout(
            [
                Term(
                    factor.index,
                    len(factor.labels),
                    rows.varying_matrix(at) @ self.scales.bases[at],
                )
                for at, factor in enumerate(rows.factors)
            ],
            np.asfortranarray(basis * np.sqrt(rows.row_count)),
            nest,
        )
        dense = len(self.layout.dense) + 1
        held = [
            self.layout.terms[at].size * (len(path) + dense)
            for at, path in zip(nest, self.layout.paths, strict=True)
        ]
        self.cost = int((sum(held) + dense**2) * (1 + dense / 300))
        self.prior_rows = self.locations.as_rows(self.priors)
        self.standard = FormulaStandard(self)
        self.model = replace(model, lead_estimands=self.publisher.estimands)

    @abstractmethod
    def _scale_coordinate(self, data: Design) -> Coordinate: ...

    @abstractmethod
    def log_density(self, nodes: Floats) -> Floats:
        """The log marginal posterior on the coordinates, or an approximation to it."""

    @abstractmethod
    def approximation(self, values: Values) -> Elimination:
        """The normal posterior of the effects and coefficients, or one that is near theirs."""

    @abstractmethod
    def sites(self) -> tuple[Floats, Floats]:
        """A weight and a shift for each row of the layout, at the mode: see `Layout.moments`."""

    @abstractmethod
    def weighted_draws(
        self, nodes: Floats, each: int, rng: np.random.Generator
    ) -> WeightedDraws: ...

    @abstractmethod
    def residual_variance(self, state: State) -> Floats | float | None: ...

    @property
    def density_cost(self) -> int:
        """`cost`, less that of any rows which are summed in advance."""
        return self.cost

    @property
    def terms_of_a_draw(self) -> int:
        """The rows that a weighted draw visits, or as much work."""
        return len(self.layout.fixed)

    @cached_property
    def modes(self) -> list[Mode]:
        return find_modes(in_blocks(self.log_density, self.cost), self.coordinates)

    @cached_property
    def rough_state(self) -> State:
        """One draw: the posterior's mode."""
        values = self.scales.at(self.modes[0].position[None])
        return self.state_of(
            values, self.approximation(values).draw(np.zeros((1, 1, self.layout.size)))[0]
        )

    def prior_moments(self, gaps: Floats) -> Floats:
        """The locations' prior as cross-products of the engine's coefficients and its mean."""
        (rows, targets), locations = self.prior_rows, self.locations
        known = locations.of_columns @ self.origin + locations.offsets(gaps[None])[0]
        both = np.column_stack(
            [rows @ locations.of_columns @ self.rotation, targets - rows @ known]
        )
        return np.asarray(both.T @ both)

    def published_vector(self, vector: Floats) -> tuple[Floats, Floats]:
        """The raw effects, and the coefficients less `origin`, from the layout's vector."""
        layout, raw = self.layout, vector[..., : self.layout.effect_count].copy()
        for at, basis in enumerate(self.scales.bases):
            if not np.array_equal(basis, np.eye(len(basis))):
                own = raw[..., layout.span(at)]
                own[:] = (basis @ own.reshape(*own.shape[:-1], len(basis), -1)).reshape(own.shape)
        return raw, vector[..., layout.effect_count :] @ self.rotation.T

    def state_of(self, values: Values, vectors: Floats) -> State:
        """From the layout's vectors, with shape (K, draws, size)."""
        each = vectors.shape[1]
        raw, coefficients = self.published_vector(vectors.reshape(-1, self.layout.size))
        locations = (coefficients + self.origin) @ self.locations.of_columns.T
        locations += self.locations.offsets(values.own).repeat(each, axis=0)
        found = dict(zip(self.locations.names, locations.T, strict=True))
        found |= {name: own.repeat(each) for name, own in values.published.items()}
        return {name: found[name] for name in self.population} | {LATENT: raw}

    def log_root_determinants(self, values: Values) -> Floats:
        """Of u = L v, over all levels."""
        logs = (np.log(np.diagonal(root, axis1=1, axis2=2)).sum(axis=1) for root in values.roots)
        return np.asarray(
            sum(t.levels * own for t, own in zip(self.layout.terms, logs, strict=True))
        )

    # One factor's levels.

    @property
    def publisher(self) -> Publisher:
        return self.standard.publishers[self.model.lead]

    def panel(self, factor: int) -> Self:
        found, estimands = copy(self), self.standard.publishers[factor].estimands
        truth = self.data.truth and replace(
            self.data.truth, groups=self.data.truth.by_factor[factor]
        )
        found.data = replace(self.data, lead=factor, truth=truth)
        found.model = replace(self.model, lead=factor, lead_estimands=estimands)
        return found

    @property
    def panels(self) -> list[Self]:
        return [self.panel(factor) for factor in range(len(self.model.terms))]

    @property
    def units(self) -> pd.DataFrame:
        found = pd.DataFrame({"factor": self.model.groups.factor, "group": self.data.labels})
        return found[["group"]] if self.model.from_keys and len(self.model.terms) == 1 else found

    def unit_statistics(self) -> Floats:
        data = self.data
        sizes, totals = (sum_by(data.group, v, data.group_count) for v in (data.size, data.outcome))
        precisions = sizes if data.se is None else sum_by(data.group, data.se**-2, len(sizes))
        return np.column_stack([precisions, totals / sizes.clip(1e-300), np.arange(len(sizes))])

    @property
    def unit_kinds(self) -> tuple[Ints, Ints]:
        return np.arange(self.data.group_count), np.arange(self.data.group_count)

    def draw_units(self, state: State, units: Ints, rng: np.random.Generator) -> Effects:
        found = self.publisher.publish(state, self.publisher.mix.seen(state[LATENT], units))
        return {estimand.name: found[estimand.name] for estimand in self.model.estimands}

    # Simulation and prediction.

    def draw_cases(self, state: State, cases: Cases, rng: np.random.Generator) -> Effects:
        """Under LATENT, the raw effects of the levels of `cases.rows`: the state's own for those
        that were seen, and draws from their population for the others."""
        found = []
        for at, (root, known) in enumerate(
            zip(self.scales.published_roots(state), cases.known, strict=True)
        ):
            seen, effects = known >= 0, np.empty((*root.shape[:2], len(known)))
            effects[..., ~seen] = root @ rng.standard_normal((*root.shape[:2], (~seen).sum()))
            if seen.any():
                effects[..., seen] = state[LATENT][:, self.publisher.mix.places(at, known[seen])]
            found.append(effects.reshape(len(root), -1))
        return {LATENT: np.hstack(found)}
