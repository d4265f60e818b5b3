"""A formula's pooling.csv. Each factor in turn is pooled in each way, beside the rest."""

from collections import ChainMap
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, blocks
from partialpool.compare.estimators.protocol import Summaries
from partialpool.compare.formulas.estimates import shrinkage, summarise_estimate
from partialpool.compare.formulas.maximum import Maximum
from partialpool.compare.formulas.methods import Methods
from partialpool.compare.formulas.rules import affordable_rule
from partialpool.compare.layout import stack_methods
from partialpool.decisions.published import published_names
from partialpool.engines.multilevel.scales import Values
from partialpool.results import SUMMARY_COLUMNS

_SHRINKAGE_WORK, _SHRINKAGE_NODES = 2e7, 100


def _own_parameters(maximum: Maximum, noise: Floats) -> Values:
    """Draws of the likelihood's parameters, such as the cut points, from their normal errors."""
    own, mode = slice(len(maximum.search.entries), None), maximum.mode
    nodes, root = (
        np.tile(mode.position, (len(noise), 1)),
        np.linalg.cholesky(mode.covariance[own, own]),
    )
    nodes[:, own] += noise[:, : len(root)] @ root.T
    return maximum.search.values(nodes)


def _posterior_shrinkage(methods: Methods) -> list[Summaries]:
    engine, layout = methods.engine, methods.engine.layout
    most = min(_SHRINKAGE_WORK / methods.model.cost, _SHRINKAGE_NODES)
    rule = affordable_rule(methods.solution.group_rule, most, np.random.default_rng(0))
    totals: list[Summaries] = [{} for _ in layout.terms]
    for block in blocks(len(rule.weights), layout.size * (len(layout.dense) + 1) + engine.cost):
        values = engine.scales.at(rule.nodes[block])
        found = shrinkage(engine, values, engine.approximation(values).probes()[1])
        for total, own in zip(totals, found, strict=True):
            total |= {n: total.get(n, 0) + rule.weights[block] @ v for n, v in own.items()}
    return totals


def formula_table(methods: Methods) -> tuple[pd.DataFrame, tuple[str, ...]]:
    engine, publishers = methods.engine, methods.engine.standard.publishers
    with np.errstate(all="ignore"):
        own = [summarise_estimate(p, methods.unpooled(p.position)) for p in publishers]
        shared = [
            summarise_estimate(
                p,
                methods.complete(p.position),
                draw_values=partial(_own_parameters, methods.without(p.position)),
            )
            for p in publishers
        ]
        fit = methods.empirical_bayes()
        empirical = [summarise_estimate(p, fit, is_posterior=True) for p in publishers]
        at_maximum = [
            {name: shares[0] for name, shares in found.items()}
            for found in shrinkage(engine, fit.values, fit.probes)
        ]
        posterior = _posterior_shrinkage(methods)
    names = [published_names(panel.model) for panel in engine.panels]
    listed = [
        (p.position, e.name) for p in publishers for e in p.estimands if e.name in names[p.position]
    ]

    def stacked(by_factor: Sequence[Summaries]) -> Floats:
        return np.concatenate([by_factor[at][name] for at, name in listed])

    groups = methods.solution.tables.groups
    groups = groups.assign(parameter=groups["parameter"].map(dict(ChainMap(*names))))
    groups = groups.dropna(subset="parameter").reset_index(drop=True)
    tables = [
        groups.assign(**dict(zip(SUMMARY_COLUMNS, stacked(found).T, strict=True)))
        for found in (own, shared, empirical)
    ]
    shrinkages = stacked(at_maximum), stacked(posterior)
    return stack_methods([*tables, groups], shrinkages, methods.maximum.on_boundary)
