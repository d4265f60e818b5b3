"""The analytic route's summaries of the groups, and of their parents with three levels."""

import numpy as np

from partialpool.arrays import BLOCK, Floats, blocks, map_blocks
from partialpool.engines.analytic.compression import CompressionInfo, compress
from partialpool.engines.analytic.integration import Integration
from partialpool.engines.analytic.mixture import (
    blank_unsettled,
    has_fragile_moments,
    moments,
    quantiles,
)
from partialpool.engines.analytic.smoothing import smoother_for
from partialpool.engines.analytic.tails import Tails
from partialpool.engines.protocol import Engine
from partialpool.integrate import quadrature
from partialpool.results import Quadrature

INNER_CDF_ERROR = 5e-4  # allowed for interpolating the CDF of a numerically integrated effect
_COMPRESS_ABOVE = 60_000  # nodes × units × numbers for each
_WHOLE_RULE_UP_TO = 3_000_000  # past this, a compressed rule's error is reported instead of removed


def summarise_units(
    engine: Engine, rule: Quadrature, tails: Tails | None = None, cores: int = 1
) -> dict[str, Floats]:
    """For each term, a row per unit: the summary columns, then the kurtosis."""
    first, kind = engine.unit_kinds
    smoother, slack = smoother_for(engine, rule), INNER_CDF_ERROR / 2 * bool(engine.latent_count)
    rows = {term.name: np.empty((len(first), 8)) for term in engine.model.estimands}

    def summarise(block: slice) -> None:
        with np.errstate(all="ignore"):
            for name, quantity in smoother.units(engine, rule.nodes, first[block]).items():
                found = moments(rule.weights, quantity)
                percentiles = quantiles(rule.weights, quantity, found, slack=slack)
                rows[name][block] = np.column_stack(
                    [found.mean, found.sd, percentiles, found.kurtosis]
                )
            if tails is not None and len(tails.rays):
                for name, quantity in engine.conditional(tails.nodes, first[block]).items():
                    growth = tails.growth(quantity)
                    rows[name][block][~tails.has_moment(growth, 1), :2] = np.nan
                    rows[name][block][~tails.has_moment(growth, 2), 1] = np.nan

    # Every block first locates all latent effects at all nodes, so many of them need larger blocks.
    budget = int(np.clip(4 * len(rule.weights) * engine.latent_count, BLOCK, 10 * BLOCK))
    map_blocks(summarise, blocks(len(first), len(rule.weights) * engine.width, budget), cores)
    for term in engine.model.estimands:
        if has_fragile_moments(engine, term):
            blank_unsettled(rows[term.name])
    return {name: values[kind] for name, values in rows.items()}


def _without_lightest(rule: Quadrature, mass: float) -> Quadrature:
    """Much of a lattice lies in tails that matter only to the moments of unbounded values."""
    order = rule.weights.argsort()
    kept = np.sort(order[rule.weights[order].cumsum() > mass])
    return Quadrature(rule.nodes[kept], rule.weights[kept] / rule.weights[kept].sum())


def rule_for_units(
    engine: Engine, integration: Integration, wanted: float | None = None, cores: int = 1
) -> tuple[Quadrature, CompressionInfo]:
    """The cheapest rule that serves the units."""
    # Each node costs a numerical integral for every latent effect. The coarser of the last two
    # lattices will do, since the error that is reported is that one's anyway.
    dear = engine.latent_count and integration.error < 2 * INNER_CDF_ERROR
    rule = integration.check_rule if dear else integration.cheaper_rule
    if engine.model.likelihood.support == "probability":
        rule = _without_lightest(rule, 1e-5 if len(engine.coordinates) > 2 else 1e-7)
    count = len(engine.unit_kinds[0]) * len(engine.model.estimands)
    work = count * len(rule.weights) * engine.width
    if count < 8 or len(rule.weights) < 60 or work < _COMPRESS_ABOVE:
        return rule, CompressionInfo()
    compressed, info = compress(engine, rule, cores)
    wanted = wanted or quadrature.tolerance(rule.nodes.shape[1])
    if (info.error > wanted or info.cdf_error > max(wanted, 2e-5)) and work < _WHOLE_RULE_UP_TO:
        return rule, CompressionInfo()
    return compressed, info
