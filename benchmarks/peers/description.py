"""An engine's model, priors and raw rows as plain data, from which PyMC builds its own."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from partialpool.engines.choice import choose_engine
from partialpool.model.priors.density import location_moments
from partialpool.studies.rows import known_sds


def _of_keys(engine: Any) -> dict[str, Any]:
    data, priors = engine.data, engine.priors
    locations = [name for name in priors if engine.model.kind_of(name) == "location"]
    is_tied = any(prior.name in ("contrast", "averaged") for prior in priors.values())
    return {
        "group": data.group,
        "group_count": data.group_count,
        "parent": data.parent,
        "parent_count": len(data.parent_labels),
        "covariates": data.covariate_matrix(),
        "varying": data.varying.centred if data.varying else None,
        # With categories, the means and coefficients have one joint normal prior.
        "tied": locations if is_tied else [],
        "events": data.arms and data.arms.events,
        "trials": data.arms and data.arms.trials,
        "tied_moments": location_moments([priors[name] for name in locations]),
    }


def _of_formula(engine: Any) -> dict[str, Any]:
    data, (rows, targets) = engine.data, engine.prior_rows
    used, cuts = np.abs(rows).any(axis=1), len(engine.locations.cuts)
    blocks = [
        SimpleNamespace(
            sds=block.sds,
            correlations=block.correlations,
            uncentre=block.uncentre,
            index=data.factors[block.term].index,
            levels=len(data.factors[block.term].labels),
            columns=data.varying_matrix(block.term)[:, block.columns],
        )
        for block in engine.scales.blocks
    ]
    return {
        "locations": engine.locations.names,
        "cuts": cuts,
        "prior_rows": rows[used],
        "prior_targets": targets[used],
        "fixed": data.fixed_matrix()[:, bool(cuts) :],
        "blocks": blocks,
    }


def describe(engine: Any) -> SimpleNamespace:
    data, model = engine.data, engine.model
    if model.priors:
        raise ValueError("The peers' models have only the default priors.")
    kind = choose_engine(model).textbook
    if kind == "dispersed":
        kind = "logistic" if "tau" in engine.priors else "poisson"
    return SimpleNamespace(
        kind=kind,
        family=model.family,
        population=list(engine.population),
        priors={name: (prior.name, prior.arguments) for name, prior in engine.priors.items()},
        outcome=data.outcome,
        size=data.size,
        offset=0 if data.offset is None else data.offset,
        known_sds=known_sds(engine),
        **(_of_formula if model.formula else _of_keys)(engine),
    )
