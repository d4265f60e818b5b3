"""The funnel of a formula's leading factor, where its limits are sound."""

from typing import cast

import numpy as np
from scipy.optimize import brentq

from partialpool.arrays import sum_by
from partialpool.compare.formulas.estimates import LEVEL, linear_moments, summarise_estimate
from partialpool.compare.formulas.methods import Methods
from partialpool.compare.funnel_limits import Funnel, LogFunnel, ProportionFunnel, RateFunnel
from partialpool.engines.multilevel.latent import LatentFormula
from partialpool.model.description import INTERCEPT
from partialpool.model.likelihoods.protocol import CountLikelihood

_SHIFT = 50.0  # beyond any that the link scale needs


def _is_adjusted(methods: Methods) -> bool:
    layout, data = methods.engine.layout, methods.engine.data
    has_more = layout.fixed.shape[1] > layout.terms[0].width or len(layout.terms) > 1
    return has_more or data.offset is not None


def _of_measurements(methods: Methods) -> tuple[Funnel, ...]:
    publisher, adjusted = methods.engine.publisher, _is_adjusted(methods)
    own, shared = (
        summarise_estimate(publisher, method(publisher.position))
        for method in (methods.unpooled, methods.complete)
    )
    found = []
    for name in (e.name for e in publisher.estimands if e.name not in publisher.raw_names):
        estimate, label = own[name][:, 0], "precision (1 / standard error)"
        if name in publisher.averages:
            centre = float(shared[name][:, 0].mean())
            found.append(Funnel(name, estimate, 1 / own[name][:, 1], label, centre, adjusted))
        else:
            label = "precision (1 / standard error of the logarithm)"
            # With all levels alike, complete pooling would count their spread as the rows' own.
            weights = own[LEVEL][:, 1] ** -2
            centre = float(np.exp(np.nansum(weights * np.log(estimate)) / np.nansum(weights)))
            found.append(LogFunnel(name, estimate, np.sqrt(weights), label, centre, adjusted))
    return tuple(found)


def _of_counts(methods: Methods, engine: LatentFormula) -> Funnel:
    """The precision is that of a level's total if it had the common rate, on its own cases."""
    publisher, rows, at = engine.publisher, engine.rows, engine.model.lead
    likelihood, index = cast(CountLikelihood, engine.model.likelihood), rows.factors[at].index
    fit, count = methods.unpooled(at), engine.data.group_count
    levels = linear_moments(publisher, methods.vector[None], fit.probes)[LEVEL][0]
    case_mix = engine.layout.linear(methods.vector) + engine.offset - levels[index]
    observed, size = (sum_by(index, own, count) for own in (rows.outcome, rows.size))

    def excess(shift: float) -> float:
        return float(likelihood.moments(case_mix + shift, rows.size)[0].sum() - observed.sum())

    is_mixed = excess(-_SHIFT) < 0 < excess(_SHIFT)
    shift = brentq(excess, -_SHIFT, _SHIFT) if is_mixed else np.nan
    variance = sum_by(index, likelihood.moments(case_mix + shift, rows.size)[1], count)
    variance[size == 0] = np.nan
    estimate, rate = summarise_estimate(publisher, fit)["theta"][:, 0], observed.sum() / size.sum()
    estimate[(size > 0) & (observed == 0)] = 0
    adjusted = _is_adjusted(methods)
    if not likelihood.has_trials:
        return RateFunnel("theta", estimate, variance, "expected events", rate, adjusted)
    estimate[(size > 0) & (observed == size)] = 1
    trials = variance * rate * (1 - rate) / (np.nansum(variance) / size.sum()) ** 2
    label = "effective number of cases" if adjusted else "trials"
    return ProportionFunnel("theta", estimate, trials, label, rate, adjusted)


def formula_funnels(methods: Methods) -> tuple[Funnel, ...]:
    """A total of counts is binomial or Poisson only if nothing else varies within the level."""
    engine = methods.engine
    if not isinstance(engine, LatentFormula):
        return _of_measurements(methods)
    is_plain = engine.model.groups.columns == (INTERCEPT,) and not methods.inside[engine.model.lead]
    if is_plain and engine.likelihood_at(methods.values).is_additive:
        return (_of_counts(methods, engine),)
    return ()
