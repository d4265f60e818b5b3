"""The regression's joint posterior on raw rows, by Metropolis-Hastings in NumPy.

Given the population, groups are independent, so one pass over the rows updates every group of every
chain. Under complete pooling there is one line, and under no pooling one per group, with flat
priors. The residual sd and the common coefficients keep the analysis's priors throughout.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partialpool.arrays import Floats, Ints, sum_by
from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from partialpool.model.draws import Effects, State
from partialpool.model.priors.density import (
    location_log_density,
    location_moments,
    positive_log_density,
)
from partialpool.studies.random_walk import RandomWalk
from partialpool.studies.rows import known_sds

METHODS = ("none", "complete", "hierarchical")
_WINDOWS = (0.1, 0.2, 0.4, 0.8)  # shares of the warm-up after which proposals take a new shape


@dataclass(frozen=True)
class Draws:
    """Chain after chain along the first axis."""

    state: State
    effects: Effects
    acceptance_rates: dict[str, float]  # by move, after warm-up


class _Model:
    """Lines have shape (chains, groups, terms), and the rest, `shared`, (chains, names).

    `shared` holds sds as logarithms and the correlation as its inverse hyperbolic tangent.
    """

    def __init__(self, engine: Engine, method: str) -> None:
        order = np.argsort(engine.data.group, kind="stable")
        rows, sds = engine.data.take(order), known_sds(engine)
        self.hierarchical = method == "hierarchical"
        self.y, self.covariates = rows.outcome, rows.covariate_matrix()
        self.weights = np.ones(len(order)) if sds is None else sds[order] ** -2
        self.x = None if rows.varying is None else rows.varying.centred
        self.group = rows.group * (method != "complete")
        self.counts = np.bincount(self.group)
        self.starts = self.counts.cumsum() - self.counts
        kinds = ("mu", "tau", "rho") * self.hierarchical + ("sigma", "coef")
        self.names = [name for name in engine.priors if name.partition("[")[0] in kinds]
        self.priors = [engine.priors[name] for name in self.names]
        self.mu, self.tau, self.rho, self.sigma, self.coef = (
            np.flatnonzero([name.partition("[")[0] == kind for name in self.names])
            for kind in ("mu", "tau", "rho", "sigma", "coef")
        )
        self.locations, self.scales = np.r_[self.mu, self.coef], np.r_[self.tau, self.sigma]
        self.location_prior = location_moments([self.priors[k] for k in self.locations])

    def squares(self, lines: Floats, shared: Floats) -> Floats:
        """Each group's weighted sum of squared residuals."""
        residuals = self.y - lines[..., 0].repeat(self.counts, axis=1)
        if self.x is not None:
            residuals -= lines[..., 1].repeat(self.counts, axis=1) * self.x
        if len(self.coef):
            residuals -= shared[:, self.coef] @ self.covariates.T
        return np.add.reduceat(self.weights * residuals**2, self.starts, axis=1)

    def log_likelihood(self, squares: Floats, shared: Floats) -> Floats:
        """By group."""
        log_sigma = shared[:, self.sigma] if len(self.sigma) else 0.0
        return np.asarray(-0.5 * squares * np.exp(-2 * log_sigma) - self.counts * log_sigma)

    def standardised(self, lines: Floats, shared: Floats) -> Floats:
        """Independent standard normals, if the lines come from the population."""
        z = (lines - shared[:, None, self.mu]) * np.exp(-shared[:, None, self.tau])
        if len(self.rho):
            free = shared[:, self.rho]
            z[..., 1] = z[..., 1] * np.cosh(free) - z[..., 0] * np.sinh(free)
        return np.asarray(z)

    def lines_from(self, standardised: Floats, shared: Floats) -> Floats:
        z = standardised.copy()
        if len(self.rho):
            free = shared[:, self.rho]
            z[..., 1] = (z[..., 1] + z[..., 0] * np.sinh(free)) / np.cosh(free)
        return np.asarray(shared[:, None, self.mu] + z * np.exp(shared[:, None, self.tau]))

    def log_population(self, lines: Floats, shared: Floats) -> Floats:
        """The density of each group's line."""
        if not self.hierarchical:
            return np.zeros(lines.shape[:2])
        z = self.standardised(lines, shared)
        log_scale = shared[:, self.tau].sum(axis=1) - np.log(np.cosh(shared[:, self.rho])).sum(1)
        return np.asarray(-0.5 * np.einsum("cgt,cgt->cg", z, z) - log_scale[:, None])

    def log_prior(self, shared: Floats) -> Floats:
        total = location_log_density(self.location_prior, shared[:, self.locations])
        for k in self.scales:
            value, (lower, upper) = np.exp(shared[:, k]), self.priors[k].bounds
            total += positive_log_density(self.priors[k], value) + shared[:, k]
            total[(value < lower) | (value > upper)] = -np.inf
        for k in self.rho:
            total -= 2 * self.priors[k].arguments[0] * np.log(np.cosh(shared[:, k]))
        return np.asarray(total)

    def natural(self, shared: Floats) -> State:
        values = shared.copy()
        values[:, self.scales] = np.exp(shared[:, self.scales])
        values[:, self.rho] = np.tanh(shared[:, self.rho])
        return dict(zip(self.names, values.T, strict=True))


def _rough_fit(model: _Model) -> tuple[Floats, Floats, Floats, Floats]:
    """Lines and their covariances, then the rest and its sds, from least squares on the rows."""
    varying = np.column_stack([np.ones(len(model.y))] + ([] if model.x is None else [model.x]))
    terms, groups = varying.shape[1], len(model.counts)
    design = np.hstack([varying, model.covariates])
    pooled = np.linalg.lstsq(design, model.y)[0]
    residuals = model.y - design @ pooled
    spread = np.sqrt(np.mean(residuals**2)) or 1.0
    steps = np.append(1, design[:, 1:].std(axis=0))
    steps[steps == 0] = 1
    precisions = model.weights / (spread**2 if len(model.sigma) else 1)
    weighted = varying * precisions[:, None]
    products = (weighted[:, :, None] * varying[:, None]).reshape(len(varying), -1)
    information = sum_by(model.group, products, groups).reshape(groups, terms, terms)
    if model.hierarchical:
        information += np.diag((steps[:terms] / spread) ** 2)
    elif model.x is not None:
        lowest, highest = (f.reduceat(model.x, model.starts) for f in (np.minimum, np.maximum))
        if alike := np.count_nonzero(lowest == highest):
            raise UserError(f"{alike:,} groups have one x value, which gives no line of their own.")
    if not model.hierarchical and len(model.sigma) and len(model.y) <= groups * terms:
        raise UserError("A line for each group fits every row, which leaves no residual sd.")
    covariance = np.linalg.inv(information).astype(np.float64)
    scores = sum_by(model.group, weighted * residuals[:, None], groups)
    lines = pooled[:terms] + np.einsum("gij,gj->gi", covariance, scores)

    shared, sds = np.zeros(len(model.names)), np.full(len(model.names), groups**-0.5)
    shared[model.coef] = pooled[terms:]
    sds[model.coef] = spread / steps[terms:] / np.sqrt(len(model.y))
    shared[model.sigma], sds[model.sigma] = np.log(spread), len(model.y) ** -0.5
    if model.hierarchical:
        shared[model.mu], shared[model.tau] = pooled[:terms], np.log(spread / steps[:terms] / 2)
        sds[model.mu] *= spread / steps[:terms]
    return lines, covariance, shared, sds


class _Chains:
    def __init__(self, model: _Model, count: int, rng: np.random.Generator) -> None:
        self.model = model
        lines, covariance, shared, sds = _rough_fit(model)
        self.walks = {"lines": RandomWalk(covariance, rng)}
        self.columns: dict[str, Ints] = {}
        population = np.r_[model.mu, model.tau, model.rho]
        moves: dict[str, Any] = {
            "population": population,
            "population with its lines": np.r_[population, model.coef] if len(population) else [],
            "residual sd": model.sigma,
            "coefficients": model.coef,
        }
        for name, columns in moves.items():
            if len(columns):
                self.columns[name] = np.asarray(columns)
                self.walks[name] = RandomWalk(np.diag(sds[columns] ** 2)[None], rng)
        # Chains start apart, so that R-hat can tell if they fail to meet.
        self.lines = self.walks["lines"].propose(np.tile(lines, (count, 1, 1)))
        self.shared = shared + 2 * sds * rng.standard_normal((count, len(sds)))
        for k in model.scales:
            lower, upper = model.priors[k].bounds
            margin = 0.01 * min(upper - lower, np.exp(shared[k]))
            self.shared[:, k] = np.log(
                np.exp(self.shared[:, k]).clip(lower + margin, upper - margin)
            )
        self.squares = model.squares(self.lines, self.shared)
        self.log_prior = model.log_prior(self.shared)

    def _move_lines(self) -> None:
        model, shared, walk = self.model, self.shared, self.walks["lines"]
        lines = walk.propose(self.lines)
        squares = model.squares(lines, shared)
        ratio = model.log_likelihood(squares, shared) - model.log_likelihood(self.squares, shared)
        ratio += model.log_population(lines, shared) - model.log_population(self.lines, shared)
        taken = walk.accept(self.lines, ratio)
        np.copyto(self.lines, lines, where=taken[..., None])
        np.copyto(self.squares, squares, where=taken)

    def _move_shared(self, move: str) -> None:
        model, walk, columns = self.model, self.walks[move], self.columns[move]
        position, shared = self.shared[:, None, columns], self.shared.copy()
        shared[:, columns] = walk.propose(position)[:, 0]
        lines, squares, log_prior = self.lines, self.squares, model.log_prior(shared)
        if move == "population":
            ratio = model.log_population(lines, shared) - model.log_population(lines, self.shared)
        else:
            # Carrying the lines along crosses the funnel at a small tau. Their density changes by
            # the inverse of that map's Jacobian, so both drop out of the ratio.
            if move == "population with its lines":
                lines = model.lines_from(model.standardised(lines, self.shared), shared)
            if move != "residual sd":
                squares = model.squares(lines, shared)
            ratio = model.log_likelihood(squares, shared)
            ratio -= model.log_likelihood(self.squares, self.shared)
        taken = walk.accept(position, (ratio.sum(axis=1) + log_prior - self.log_prior)[:, None])
        np.copyto(self.shared, shared, where=taken)
        np.copyto(self.squares, squares, where=taken)
        np.copyto(self.lines, lines, where=taken[..., None])
        np.copyto(self.log_prior, log_prior, where=taken[:, 0])

    def sweep(self) -> None:
        self._move_lines()
        for move in self.columns:
            self._move_shared(move)


def sample_lines(engine: Engine, method: str, settings: dict[str, Any], seed: int) -> Draws:
    """`settings` has `chains`, `warmup` sweeps, `draws` a chain, and `thin` sweeps a draw."""
    model, count, warmup = _Model(engine, method), settings["chains"], settings["warmup"]
    chains = _Chains(model, count, np.random.default_rng([seed, *method.encode()]))
    lines = np.empty((count, settings["draws"], *chains.lines.shape[1:]))
    shared = np.empty((count, settings["draws"], len(model.names)))
    reshaped_at = {round(share * warmup) for share in _WINDOWS}
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        for sweep in range(1, warmup + 1):
            chains.sweep()
            for walk in chains.walks.values() if sweep in reshaped_at else ():
                walk.learn_shape()
        for walk in chains.walks.values():
            walk.freeze()
        for draw in range(settings["draws"]):
            for _ in range(settings["thin"]):
                chains.sweep()
            lines[:, draw], shared[:, draw] = chains.lines, chains.shared
    total = count * settings["draws"]
    by_term = np.moveaxis(lines.reshape(total, *lines.shape[2:]), -1, 0)
    state = model.natural(shared.reshape(total, len(model.names)))
    raw = {
        name: np.broadcast_to(values, (total, engine.data.group_count))
        for name, values in zip(engine.standard.raw_names, by_term, strict=True)
    }
    return Draws(
        state,
        engine.standard.publish(state, raw, engine.standard.traits),
        {move: walk.acceptance_rate for move, walk in chains.walks.items()},
    )
