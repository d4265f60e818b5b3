"""For each of a formula's factors, the classical test of whether its levels differ."""

from dataclasses import replace
from typing import cast

import numpy as np

from partialpool.arrays import Floats, sum_by
from partialpool.compare.estimators.counts import sparse_notes
from partialpool.compare.estimators.protocol import Source, Variation
from partialpool.compare.formulas.fixed_effects import FixedEffects, Residual
from partialpool.compare.formulas.methods import Methods
from partialpool.compare.formulas.variants import LatentVariant, NormalVariant
from partialpool.model.description import INTERCEPT
from partialpool.model.likelihoods.protocol import CountLikelihood


def _gain(name: str, without: Residual, within: Residual) -> Source:
    return Source(name, max(without.squares - within.squares, 0.0), within.rank - without.rank)


def _names(methods: Methods, at: int) -> tuple[str, str]:
    """Of the tests of all of a factor's effects, and of its slopes."""
    terms = methods.engine.model.terms
    if len(terms) == 1:
        return "between groups", "between slopes"
    return f"between levels of {terms[at].factor}", f"between slopes of {terms[at].factor}"


def _sources(
    methods: Methods, rows: FixedEffects, at: int, inner: dict[int, Floats] | None = None
) -> list[Source]:
    """What a factor explains once all the others that are not inside it are fitted. The factors
    inside it count as noise, with the roots `inner`."""
    others = [k for k in range(len(methods.inside)) if k != at and k not in methods.inside[at]]
    (whole, slopes), columns = _names(methods, at), methods.engine.model.terms[at].columns
    within = rows.residual([*others, at], inner)
    found = [_gain(whole, rows.residual(others, inner), within)]
    if len(columns) > 1 and columns[0] == INTERCEPT:
        found.append(_gain(slopes, rows.residual([*others, at], inner, first_only=at), within))
    return found


def _of_measurements(methods: Methods, model: NormalVariant, at: int) -> list[Source]:
    """With factors inside this one, it is Wald's test by generalised least squares, at their REML
    sds. In a balanced design that is the ratio of the two mean squares."""
    rows, count = methods.least_squares, len(model.kept)
    plain, terms = _sources(methods, rows, at), range(len(methods.inside))
    if len(terms) == 1 or not (methods.inside[at] or model.engine.model.dispersed):
        left = rows.residual(terms)
        residual = Source("within groups", left.squares, count - left.rank)
        if methods.estimates_sd:
            return [replace(source, error=residual) for source in plain]
        return plain + [residual] * model.engine.model.dispersed
    values = methods.unpooled(at).values
    weights = model.weights(values)[0]
    rows = FixedEffects(rows.layout, weights, weights * model.engine.residuals)
    wald = _sources(methods, rows, at, {k: values.roots[k][0] for k in methods.inside[at]})
    if not methods.estimates_sd:
        return wald
    df = methods.error_df(at)
    return [
        replace(
            source,
            error=Source(f"error {source.name}", df * np.divide(source.squares, own.squares), df),
        )
        for source, own in zip(plain, wald, strict=True)
    ]


def _score_test(methods: Methods, model: LatentVariant) -> Variation:
    """Pearson's statistic for the levels, less what the coefficients absorb."""
    engine, fit = model.engine, methods.complete(0)
    linear = engine.layout.linear(fit.mean[0]) + engine.offset
    likelihood, rows = cast(CountLikelihood, engine.model.likelihood), engine.rows
    expected, variance = likelihood.moments(linear, rows.size)
    scores = FixedEffects(engine.layout, variance, rows.outcome - expected)
    totals, sizes = (sum_by(rows.group, own, rows.group_count) for own in (expected, rows.size))
    notes = sparse_notes(totals[sizes > 0], sizes[sizes > 0] * likelihood.largest_mean)
    return Variation("chi-square test", tuple(_sources(methods, scores, 0)), notes=notes)


def _likelihood_ratio(methods: Methods, at: int) -> Source:
    gain = methods.maximum.mode.height - methods.without(at).mode.height
    count = sum(entry[0] == at for entry in methods.maximum.search.entries)
    return Source(_names(methods, at)[0], max(2 * gain, 0.0), count, on_boundary=True)


def formula_variation(methods: Methods) -> Variation:
    """The leading factor comes first."""
    model, lead = methods.model, methods.engine.model.lead
    factors = sorted(range(len(methods.inside)), key=lambda at: at != lead)
    if isinstance(model, NormalVariant):
        sources = tuple(own for at in factors for own in _of_measurements(methods, model, at))
        if methods.estimates_sd:
            return Variation("ANOVA F test", sources)
        return Variation("Cochran's Q", sources, has_i_squared=True)
    assert isinstance(model, LatentVariant)
    if len(factors) == 1 and model.engine.likelihood_at(methods.values).is_additive:
        return _score_test(methods, model)
    return Variation("likelihood-ratio test", tuple(_likelihood_ratio(methods, k) for k in factors))
