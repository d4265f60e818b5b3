"""A formula's raw rows and priors as stan/joint/multilevel.stan reads them, and its draws."""

from typing import Any

import numpy as np
from scipy.linalg import block_diag

from partialpool.arrays import Floats
from partialpool.engines.multilevel.core import Multilevel
from partialpool.model.draws import LATENT, State
from partialpool.model.priors.density import for_stan
from partialpool.model.priors.grammar import Prior
from partialpool.sampler.stan_run import Chains

# By the name of its class, a likelihood's `family` in the program is its place here, from 1.
_FAMILIES = (
    *("Gaussian", "Lognormal", "Binomial", "BetaBinomial"),
    *("Poisson", "NegativeBinomial", "Gamma", "Ordinal"),
)


def _own(engine: Multilevel) -> list[str]:
    """The likelihood's positive parameter, if it has one."""
    return [name for name in engine.model.likelihood.parameters if name in engine.priors]


def _positive(name: str, priors: list[Prior]) -> dict[str, Any]:
    return {
        f"{name}_prior": list(map(for_stan, priors)),
        f"{name}_lower": [prior.bounds[0] for prior in priors],
        f"{name}_upper": [prior.bounds[1] for prior in priors],
    }


def _to_locations(columns: Floats, cuts: int) -> Floats:
    """From the coefficients of orthogonal columns, as in the QR reparameterisation of Stan's user
    guide. An ordinal model's first column is the intercept, which its cut points take up."""
    inverse = np.linalg.inv(np.linalg.qr(columns, mode="r")) * np.sqrt(len(columns))
    if not cuts:
        return np.asarray(inverse)
    found = block_diag(np.eye(cuts), inverse[1:, 1:])
    found[:cuts, cuts:] = -inverse[0, 1:]
    return np.asarray(found)


def formula_data(engine: Multilevel) -> dict[str, Any]:
    model, priors, blocks = engine.model, engine.priors, engine.scales.blocks
    rows = engine.data.take(np.flatnonzero(engine.data.size > 0))
    cuts, fixed, zeros = len(engine.locations.cuts), rows.fixed_matrix(), np.zeros(rows.row_count)
    factors = [rows.factors[block.term] for block in blocks]
    location_rows, location_targets = engine.prior_rows
    bases = [b.uncentre if priors[b.sds[0]].centred else np.eye(len(b.sds)) for b in blocks]
    return {
        "family": 1 + _FAMILIES.index(type(model.likelihood).__name__),
        "N": rows.row_count,
        "y": rows.outcome + bool(cuts),
        "n": rows.size,
        "se": zeros + (model.known_sd or 0) if rows.se is None else rows.se,
        "known": zeros if rows.offset is None else rows.offset,
        "C": cuts,
        "K": len(engine.locations.coefficients),
        "X": fixed[:, bool(cuts) :],
        "B": len(blocks),
        "J": [len(factor.labels) for factor in factors],
        "Q": [len(block.sds) for block in blocks],
        "level": [factor.index + 1 for factor in factors],
        "Z": np.hstack([rows.varying_matrix(at) for at in range(len(rows.factors))]),
        "P": len(location_targets),
        "location_rows": location_rows,
        "location_targets": location_targets,
        "basis": block_diag(*bases),
        **_positive("tau", [priors[name] for name in engine.scales.sds]),
        "eta": [priors[b.correlations[0]].arguments[0] if b.correlations else 1 for b in blocks],
        "has_own": len(_own(engine)),
        **_positive("own", [priors[name] for name in _own(engine)]),
        "to_locations": _to_locations(fixed, cuts),
    }


def formula_state(engine: Multilevel, chains: Chains) -> State:
    variables = {
        "location": engine.locations.names,
        "tau": engine.scales.sds,
        "rho": engine.scales.correlations,
        "own": _own(engine),
    }
    found = {
        name: chains[variable][:, at].copy()
        for variable, names in variables.items()
        for at, name in enumerate(names)
    }
    return {name: found[name] for name in engine.population} | {LATENT: chains["effect"]}


def well_determined(engine: Multilevel, state: State) -> list[int]:
    """By block: whether each of its effects is known far better than its population's spread, in
    which case the centred form samples best (Papaspiliopoulos, Roberts and Sköld 2007)."""
    found = []
    for block in engine.scales.blocks:
        effects = state[LATENT][:, engine.layout.places(block.term)[block.columns]]
        effects = effects - effects.mean(axis=2, keepdims=True)  # the coefficients share that
        between, within = effects.mean(axis=0).var(axis=1), effects.var(axis=0).mean(axis=1)
        found.append(int((between > 10 * within).all()))
    return found
