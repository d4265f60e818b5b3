"""Data from any family, with the values that made them."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from partialpool import families
from partialpool.arrays import Floats
from partialpool.dataset import Cases, Dataset, Predictor, Truth
from partialpool.errors import UserError
from partialpool.families.protocol import Family, State
from partialpool.hierarchy import ModelSpec, SimulationSpec
from partialpool.priors.choice import keys_covering, kind_of, require_known
from partialpool.priors.density import draw_from_prior

_VALID: dict[str, tuple[str, Callable[[float], bool]]] = {
    "location": ("finite", math.isfinite),
    "positive": ("at least 0", lambda value: value >= 0),
    "probability": ("between 0 and 1", lambda value: 0 < value < 1),
    "correlation": ("between -1 and 1", lambda value: -1 <= value <= 1),
}


def _labels(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1))


def blank_design(spec: ModelSpec, plan: SimulationSpec, rng: np.random.Generator) -> Dataset:
    """The planned rows, with outcomes of unit scale from which default priors can be set."""
    count = int(np.prod(plan.groups))
    measured = spec.model in ("normal", "regression")
    rows_each = max(1, round(plan.size)) if measured or plan.covariates else 1
    group = np.repeat(np.arange(count), rows_each)
    size = np.full(len(group), 1.0 if measured else plan.size / rows_each)

    def predictor(column: str) -> Predictor:
        values = rng.standard_normal(len(group))
        return Predictor(column, values, float(values.mean()) if plan.center else 0.0)

    pilot: Floats = rng.standard_normal(len(group)) if measured else rng.uniform(size=len(group))
    design = Dataset(
        labels=_labels("g", count),
        group=group,
        outcome=pilot if measured else np.floor(size / 2 + pilot),
        size=size,
        varying=None if plan.varying is None else predictor(plan.varying),
        covariates=tuple(map(predictor, plan.covariates)),
    )
    if len(plan.groups) == 1:
        return design
    parents, each = plan.groups
    parent = np.repeat(np.arange(parents), each)
    return replace(design, parent_labels=_labels("r", parents), parent=parent)


def draw_truth(family: Family, given: dict[str, float], rng: np.random.Generator) -> State:
    """One value of each parameter that has a prior: as given, or else drawn from that prior."""
    require_known(given, family.priors, "simulate.truth")
    state = {}
    for name, prior in family.priors.items():
        kind = kind_of(name, family.spec)
        key = next((key for key in keys_covering(name) if key in given), None)
        if key is not None:
            wanted, valid = _VALID[kind]
            if not valid(given[key]):
                raise UserError(f"simulate.truth: {key} must be {wanted}, not {given[key]}.")
            state[name] = np.array([given[key]], dtype=np.float64)
        elif prior.proper:
            state[name] = draw_from_prior(prior, kind, 1, rng)
        else:
            raise UserError(
                f"simulate.truth: {name} cannot be drawn from the improper prior {prior}. "
                "Give its true value, or a proper prior."
            )
    return state


def resimulate(family: Family, truth: State, rng: np.random.Generator) -> Dataset:
    """New group effects and outcomes, on the design of the family's data."""
    rows = family.data
    unseen = Cases(rows, np.full(rows.group_count, -1), np.full(len(rows.parent_labels), -1))
    effects = family.draw_cases(truth, unseen, rng)
    return replace(
        rows,
        outcome=family.draw_outcomes(truth, effects, rows, rng)[0],
        truth=Truth(
            {name: float(values[0]) for name, values in truth.items()},
            {name: values[0] for name, values in effects.items()},
        ),
    )


def simulate(spec: ModelSpec, plan: SimulationSpec, seed: int) -> Dataset:
    rng = np.random.default_rng([seed, *b"simulate"])
    family = families.build(blank_design(spec, plan, rng), spec)
    return resimulate(family, draw_truth(family, plan.truth, rng), rng)
