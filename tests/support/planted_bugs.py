"""Bugs planted in each route. Each fit has the draws of a value of `by`, the fewest by default."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np

from partialpool import engines
from partialpool.engines.analytic.solution import solve
from partialpool.engines.protocol import Engine
from partialpool.integrate import effect_integral, importance, quadrature
from partialpool.model.rows_table import as_table
from partialpool.results import QUANTILE_COLUMNS, SUMMARY_COLUMNS, Solution, Tables, Verdict
from partialpool.verify.second_opinion import settle
from tests.support.fitting import STAN, fit, resampler, sampled, simulated

_LINES = {"mu": 1.0, "tau": 1.0, "sigma": 1.0, "rho": 0.5}
_VANISHING = {"tau": "gamma(2, 0.2)"}  # at 0, so the posterior is proper even without its Jacobian
DESIGNS: dict[str, Callable[[], Engine]] = {
    "binomial": partial(simulated, "binomial", (70,), 25, {"rate": 0.15, "concentration": 15}, 1),
    "normal": partial(
        simulated, "normal", (8,), 5, {"mu": 8, "tau": 5}, 1, known_sd=25, priors=_VANISHING
    ),
    "regression": partial(simulated, "regression", (20,), 5, _LINES, 1),
    "poisson": partial(simulated, "poisson", (12,), 10, {"rate": 1, "shape": 3}, 1),
    "three-level binomial": partial(
        simulated, "binomial", (6, 4), 40, {"mu": -1, "tau": 0.7, "concentration": 20}, 1
    ),
    "logistic": partial(
        simulated, "logistic", (12,), 25, {"mu": -1, "tau": 0.8, "coef": 0.5}, 1, ("a", "b", "c")
    ),
}


def in_stan(file: str, right: str, wrong: str, engine: Engine) -> Verdict:
    with TemporaryDirectory() as folder:
        stan = Path(shutil.copytree(STAN, Path(folder, "stan")))
        text = (stan / file).read_text()
        assert right in text, f"{file} no longer has {right!r}"
        (stan / file).write_text(text.replace(right, wrong))
        return fit(engine, stan=stan, is_one_of_many=True).verdict


def shifted(solution: Solution, name: str, rows: list[int], bias: float) -> Solution:
    """With these rows of the table `name` moved by so many of their sds."""
    table = getattr(solution.tables, name).copy()
    table.loc[rows, ["mean", *QUANTILE_COLUMNS]] += bias * table.loc[rows, ["sd"]].to_numpy()
    return replace(solution, tables=replace(solution.tables, **{name: table}))


def _in_analytic(solver: Callable[[Engine], Solution], engine: Engine) -> Verdict:
    first = sampled(engine, is_one_of_many=True)
    return settle(engine, first, solver(engine), resampler(engine))[1]


def _patched(owner: Any, name: str, wrap: Callable[..., Any], engine: Engine) -> Solution:
    """Solve with one function replaced. `owner` None stands for the family."""
    owner = engine if owner is None else owner
    with patch.object(owner, name, partial(wrap, getattr(owner, name))):
        return solve(engine, 1)


def _in_function(owner: Any, name: str, wrap: Callable[..., Any]) -> Callable[[Engine], Verdict]:
    return partial(_in_analytic, partial(_patched, owner, name, wrap))


def _in_groups(change: Callable[[Any], Any]) -> Callable[[Engine], Verdict]:
    def solver(engine: Engine) -> Solution:
        solution = solve(engine, 1)
        groups = solution.tables.groups.copy()
        groups[SUMMARY_COLUMNS] = change(groups[SUMMARY_COLUMNS].to_numpy())
        return replace(solution, tables=Tables(solution.tables.population, groups))

    return partial(_in_analytic, solver)


def _without_top_group(engine: Engine) -> Engine:
    data = engine.data
    kept = data.group != data.group[data.outcome.argmax()]
    emptied = replace(data, outcome=data.outcome * kept, size=data.size * kept)
    priors = {name: str(prior) for name, prior in engine.priors.items()}
    return engines.build(emptied, replace(engine.model, priors=priors))


def _in_shared_statistics(engine: Engine) -> Verdict:
    """Both routes read the faulty statistics, so only the audit can object."""
    faulty = _without_top_group(engine)
    faulty.data = replace(faulty.data, table=as_table(engine.data, engine.model))
    return fit(faulty, is_one_of_many=True).verdict


def _wrong_conditional(engine: Engine) -> Verdict:
    """The Python conditional is wrong wherever it is used, so only Stan's own draws can object."""
    right = engine._updated
    with patch.object(engine, "_updated", lambda a, b, units: right(a + 1, b, units)):
        return fit(engine, is_one_of_many=True).verdict


class _NeverRefitted(importance.Slices):
    """A refit would repair the planted fault, and the answer would then be right."""

    def refitted(self, sample: Any) -> _NeverRefitted:
        return self


def _narrow_proposal(right: Callable[..., Any], *arguments: Any) -> Any:
    proposal = right(*arguments)
    return _NeverRefitted(proposal.centre, proposal.factor / 3, proposal.masses)


def _with_a_narrow_proposal(engine: Engine) -> Verdict:
    with patch.object(importance, "_OVERRUN", 1):  # further nodes would only cost minutes
        return _in_function(importance, "propose", _narrow_proposal)(engine)


JACOBIAN_DROPPED = partial(in_stan, "functions/priors.stanfunctions", "jacobian += free;", "")

# What is wrong, in which route, on which design.
BUGS: list[tuple[str, str, str, Callable[[Engine], Verdict]]] = [
    ("log τ's Jacobian dropped", "Stan", "normal", JACOBIAN_DROPPED),
    (
        "a variance used as an sd in the groups' draws",
        "Stan",
        "normal",
        partial(in_stan, "normal.stan", "inv_sqrt(precision)", "inv(precision)"),
    ),
    (
        "the LKJ prior's exponent off by one",
        "Stan",
        "regression",
        partial(in_stan, "regression.stan", "(rho_prior[1] - 1)", "rho_prior[1]"),
    ),
    (
        "the rate's standardising Jacobian dropped",
        "Stan",
        "binomial",
        partial(in_stan, "binomial.stan", "jacobian += log(spread);", ""),
    ),
    (
        "log shape's Jacobian dropped",
        "analytic",
        "poisson",
        _in_function(None, "log_density", lambda right, nodes: right(nodes) - nodes[:, 0]),
    ),
    (
        "the concentration's prior exponent off by ½",
        "analytic",
        "binomial",
        _in_function(None, "log_density", lambda right, nodes: right(nodes) + nodes[:, 0] / 2),
    ),
    (
        "τ used as a variance in the regions' integral",
        "analytic",
        "three-level binomial",
        _in_function(
            effect_integral,
            "_weigh",
            lambda right, f, k, tau, *rest: right(f, k, np.sqrt(tau), *rest),
        ),
    ),
    (
        "a group left out",
        "analytic",
        "poisson",
        partial(_in_analytic, lambda engine: solve(_without_top_group(engine), 1)),
    ),
    (
        "the grid cut off where the density has fallen by 3",
        "analytic",
        "regression",
        _in_function(quadrature, "grow", lambda right, *a: right(*a[:4], 3.0, a[5])),
    ),
    (
        "an importance proposal three times too narrow",
        "analytic",
        "logistic",
        _with_a_narrow_proposal,
    ),
    ("labels shifted by one", "analytic", "logistic", _in_groups(lambda t: np.roll(t, 1, axis=0))),
    ("output rounded to two decimals", "analytic", "binomial", _in_groups(lambda t: t.round(2))),
    (
        "variances in the sd column",
        "analytic",
        "regression",
        _in_groups(lambda t: t ** np.array([1, 2, 1, 1, 1, 1, 1])),
    ),
    ("a success too many in the Python conditional", "both", "binomial", _wrong_conditional),
    ("a group left out of the shared statistics", "both", "poisson", _in_shared_statistics),
]
