"""Data that trouble samplers and integrators."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from partialpool.engines.protocol import Engine
from partialpool.errors import UserError
from tests.support.fitting import engine_of, fit

Case = Callable[[np.random.Generator], Engine]
_ONE_GIANT = np.append(100_000_000, np.full(11, 100))
_GIANT_IN_A_CROWD = np.append(100_000_000, np.arange(101, 400))


def _count_cases(model: str, per_region: int | None) -> dict[str, Case]:
    counts = partial(engine_of, model, per_region=per_region)
    each = per_region or 1
    return {
        "2 groups": lambda r: counts(r.binomial(10_000, r.beta(100, 1900, 2 * each)), 10_000),
        "3 groups": lambda r: counts(r.binomial(10, r.beta(2, 6, 3 * each)), 10),
        "no variation": lambda r: counts(r.binomial(1000, 0.2, 30), 1000),
        "enormous variation": lambda r: counts(r.binomial(1000, expit(r.normal(0, 5, 18))), 1000),
        "all zeros": lambda _: counts(np.zeros(12), 20),
        "all successes": lambda _: counts(np.full(12, 20), 20),
        "groups of size 1": lambda r: counts(r.binomial(1, 0.3, 42), 1),
        "n of 1e9 at 1e-7": lambda r: counts(r.poisson(r.gamma(20, 5, 12)), 1e9),
        "one giant group": lambda r: counts(r.binomial(_ONE_GIANT, 0.1), _ONE_GIANT),
        "one giant among 300": lambda r: counts(
            r.binomial(_GIANT_IN_A_CROWD, 0.1), _GIANT_IN_A_CROWD
        ),
    }


def _lines(
    rng: np.random.Generator,
    groups: int = 12,
    rows: int = 6,
    spread: float = 1,
    noise: float = 1,
    shift: float = 0,
    x_varies: bool = True,
    model: str = "regression",
) -> Engine:
    group = np.repeat(np.arange(groups), rows)
    x = rng.normal(size=len(group)) if x_varies else rng.normal(size=groups)[group]
    level, slope = rng.normal(0, spread, (2, groups))[:, group]
    y = shift + level + noise * rng.normal(size=len(group))
    if model == "normal":
        return engine_of(model, y, group=group)
    return engine_of(model, y + (2 + slope) * x, group=group, x=x)


def _measurement_cases(model: str) -> dict[str, Case]:
    lines = partial(_lines, model=model)
    return {
        "2 groups": partial(lines, groups=2),
        "3 groups": partial(lines, groups=3),
        "no variation": partial(lines, spread=0),
        "enormous variation": partial(lines, spread=1e6),
        "groups of size 1": partial(lines, rows=1),
        "y of 1e9 ± 1": partial(lines, shift=1e9),
        "nearly perfect fit": partial(lines, spread=0, noise=1e-7),
    }


def separated(rng: np.random.Generator) -> Engine:
    """Everyone with the risk factor dies, and no one in the rare category does."""
    group, factor = np.repeat(np.arange(15), 20), rng.uniform(size=300) < 0.1
    rare = (np.arange(300) % 60 == 0) & ~factor
    died = (factor | (rng.uniform(size=300) < 0.1)) & ~rare
    return engine_of("logistic", died, group=group, covariates={"factor": factor, "rare": rare})


_SIX_ORDERS = np.geomspace(1e-3, 1e3, 12)
_BY_MODEL: dict[str, dict[str, Case]] = {
    "binomial": _count_cases("binomial", None)
    | {
        "two modes": lambda _: engine_of(
            "binomial", [2000] * 4 + [0, 8, 0, 7], [10_000] * 4 + [11] * 4
        )
    },
    "poisson": _count_cases("poisson", None),
    "logistic": _count_cases("logistic", None) | {"separation": separated},
    "three-level binomial": _count_cases("binomial", 3),
    "three-level poisson": _count_cases("poisson", 3),
    "normal": _measurement_cases("normal")
    | {
        "ses over six orders": lambda r: engine_of(
            "normal", r.normal(0, _SIX_ORDERS), se=_SIX_ORDERS
        ),
        "one giant group": lambda r: engine_of(
            "normal", r.normal(0, _ONE_GIANT**-0.5), se=_ONE_GIANT**-0.5
        ),
        # Precise studies that agree, and vague ones that do not: tau is near 0.01 or near 4.
        "two modes": lambda _: engine_of(
            "normal", [0, 0.01, -0.01, 0.005, 8.6, -8.6, 0], se=[0.01] * 4 + [2] * 3
        ),
    },
    "regression": _measurement_cases("regression")
    | {"x constant within groups": partial(_lines, x_varies=False)},
}
CASES = {f"{model}: {name}": c for model, cases in _BY_MODEL.items() for name, c in cases.items()}


def outcome(name: str, seed: int) -> str:
    try:
        verdict = fit(CASES[name](np.random.default_rng(seed)), seed).verdict
    except UserError as error:
        return f"refused: {error}"
    if not verdict.passed:
        return f"FAILED: {' '.join(verdict.reasons)}"
    return "verified, on the second run" if verdict.notes else "verified"
