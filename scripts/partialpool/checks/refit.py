"""A quick fit of a formula to many data sets at once, with the posterior's sds held fixed.

It is penalised iteratively reweighted least squares (Bates et al. 2015, "Fitting linear
mixed-effects models using lme4"), solved a term at a time. It need not converge: real and
replicated data go through the same steps, so what is left of an effect is left in both.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

from partialpool.arrays import Floats, Ints
from partialpool.checks.residuals import ratio
from partialpool.engines.base import row_sizes
from partialpool.engines.multilevel.core import Multilevel
from partialpool.model.design import Design
from partialpool.model.draws import State

_SWEEPS = 4
_LONGEST_STEP, _FARTHEST = 3.0, 30.0  # on the link scale


def summing(index: Ints, count: int, columns: Floats) -> csr_array:
    """The matrix that sums rows by level, weighted by each column in turn."""
    rows, width = columns.shape
    places = (index[:, None] * width + np.arange(width)).ravel()
    return csr_array(
        (columns.ravel(), (places, np.arange(rows).repeat(width))), (count * width, rows)
    )


def orthonormal(columns: Floats) -> Floats:
    """A basis of their span, even if some depend on the others."""
    vectors, values, _ = np.linalg.svd(
        ratio(columns, np.linalg.norm(columns, axis=0)), full_matrices=False
    )
    return np.asarray(vectors[:, values > 1e-8])


class Working:
    """The likelihood as a score and a weight for each row. Arrays have shape (rows, data sets)."""

    def __init__(self, engine: Multilevel, typical: State, rows: Design) -> None:
        model, self.size = engine.model, rows.size[:, None]
        self.likelihood: Any = model.likelihood_at(typical)
        self.is_linear = not (self.likelihood.is_count or model.categories)
        self.cuts = np.array([typical[name][0] for name in engine.locations.cuts])
        self.dispersion = float(typical["dispersion"][0]) if "dispersion" in typical else np.inf
        # The log of a gamma outcome has a variance of about 1/shape.
        sds = typical["shape"] ** -0.5 if "shape" in typical else row_sizes(model, typical, rows)
        self.precision = (np.ravel(sds) * np.ones(rows.row_count))[:, None] ** -2

    def start(self, outcomes: Floats, linear: Floats) -> Floats:
        """Where to expand first: near a large count's own value, which is slow to reach."""
        if not self.likelihood.is_count:
            return linear
        mean, variance = self.likelihood.moments(linear.clip(-_FARTHEST, _FARTHEST), np.ones(1))
        return np.asarray(
            self.likelihood.link((outcomes + mean / variance) / (self.size + 1 / variance))
        )

    def at(self, outcomes: Floats, linear: Floats) -> tuple[Floats, Floats]:
        if self.is_linear:
            return (self.likelihood.link(outcomes) - linear) * self.precision, self.precision
        linear = linear.clip(-_FARTHEST, _FARTHEST)
        if len(self.cuts):
            cuts, position = np.r_[-np.inf, self.cuts, np.inf], outcomes.astype(np.int64)
            low, high = expit(cuts[position] - linear), expit(cuts[position + 1] - linear)
            return low + high - 1, low * (1 - low) + high * (1 - high)
        mean, variance = self.likelihood.moments(linear, self.size)
        inflation = 1 + (
            (self.size - 1) / (self.dispersion + 1)
            if self.likelihood.has_trials
            else mean / self.dispersion
        )
        return (outcomes - mean) / inflation, variance / inflation

    def residuals(self, outcomes: Floats, linear: Floats) -> Floats:
        scores, weights = self.at(outcomes, linear)
        if len(self.cuts):
            return scores
        # The quarter keeps a single event in a tiny row from counting as a huge residual.
        return np.asarray(scores / np.sqrt(weights + 0.25 * self.likelihood.is_count))


class _Term:
    """One factor, on coordinates whose prior is a standard normal."""

    def __init__(self, index: Ints, columns: Floats, roots: Floats, weights: Floats) -> None:
        sizes = ((np.linalg.qr(columns, mode="r") @ roots) ** 2).sum(axis=(1, 2))
        usual = roots[sizes <= np.quantile(sizes, 0.9)]  # the mean of all may not exist
        values, vectors = np.linalg.eigh((usual @ usual.mT).mean(axis=0))
        self.root, self.index = vectors * np.sqrt(values.clip(0)), index
        self.count, self.width = int(index.max()) + 1, len(values)
        z = columns @ self.root
        self.gather = summing(index, self.count, z)
        self.scatter = self.gather.T.tocsr()
        self.totals = summing(index, self.count, np.ones((len(z), 1)))
        information = (self.gather @ (weights * z)).reshape(self.count, self.width, self.width)
        self.inverse = np.linalg.inv(information + np.eye(self.width))

    def step(self, effects: Floats, scores: Floats, weights: Floats | None) -> Floats:
        """Moves `effects`, and returns each row's change. `weights` are given if they differ from
        the usual ones, and then set the length of each level's step."""
        gradient = (self.gather @ scores).reshape(effects.shape) - effects
        step = self.inverse @ gradient if self.width > 1 else self.inverse * gradient
        move = self.scatter @ step.reshape(-1, step.shape[2])
        if weights is not None:
            curvature = self.totals @ (weights * move * move) + (step * step).sum(axis=1)
            length = ratio((gradient * step).sum(axis=1), curvature)
            step, move = step * length[:, None], move * length[self.index]
        effects += step
        return np.asarray(move)


class Refit:
    def __init__(self, engine: Multilevel, state: State, rows: Design) -> None:
        typical = {name: np.median(state[name], keepdims=True) for name in engine.population}
        self.working, fixed = Working(engine, typical, rows), rows.fixed_matrix()
        self.start = fixed @ engine.locations.by_column(typical).T
        self.start += 0 if rows.offset is None else rows.offset[:, None]
        weights = self.working.at(rows.outcome[:, None], self.start)[1].clip(1e-300)
        self.basis = orthonormal(fixed * np.sqrt(weights)) / np.sqrt(weights)
        self.terms = [
            _Term(factor.index, rows.varying_matrix(at), roots, weights)
            for at, (factor, roots) in enumerate(
                zip(rows.factors, engine.scales.published_roots(state), strict=True)
            )
        ]

    def __call__(self, outcomes: Floats) -> tuple[list[Floats], Floats]:
        """Each factor's effects, as (levels, columns, data sets), and the linear predictor."""
        working, terms = self.working, self.terms
        effects = [np.zeros((term.count, term.width, outcomes.shape[1])) for term in terms]
        linear = self.start + np.zeros(outcomes.shape)
        around = working.start(outcomes, linear)
        scores, weights = working.at(outcomes, around)
        for sweep in range(2 if working.is_linear and len(terms) == 1 else _SWEEPS):
            if not working.is_linear:
                if sweep:
                    around = linear.clip(around - _LONGEST_STEP, around + _LONGEST_STEP)
                    scores, weights = working.at(outcomes, around)
                scores += weights * (around - linear)
            # The outermost first, since an inner factor could take up its effects for many sweeps.
            for at in sorted(range(len(terms)), key=lambda at: terms[at].count):
                move = terms[at].step(effects[at], scores, None if working.is_linear else weights)
                linear += move
                scores -= weights * move
            step = self.basis.T @ scores
            move = self.basis @ step
            move *= ratio((step * step).sum(axis=0), (weights * move * move).sum(axis=0))
            linear += move
            scores -= weights * move
        return [term.root @ own for term, own in zip(terms, effects, strict=True)], linear
