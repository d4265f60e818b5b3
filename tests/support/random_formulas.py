"""Random formulas, each with an unbalanced table that it could have made."""

import numpy as np
import pandas as pd
from scipy.special import expit

FAMILIES = ("binomial", "poisson", "negative_binomial", "gamma", "ordinal")
# Each factor's column, and the one that it is nested in.
_STRUCTURES = (
    {"a": None},
    {"a": None},
    {"a": None, "b": "a"},
    {"a": None, "b": "a", "c": "b"},
    {"a": None, "b": None},
    {"a": None, "b": None},
    {"a": None, "b": "a", "c": None},
    {"a": None, "b": None, "c": None},
)
_SHARED = ("1", "x", "x + f", "x * f", "x + I(x^2) + t", "x * t + w", "f * t + x", "poly(x, 2) + w")
_VARYING = {
    **dict.fromkeys(("1 |", " 1 |", "1  |"), ()),
    "x |": ("x",),
    " x |": ("x",),
    "x ||": ("x",),
    "w |": ("w",),
    "x + w |": ("x", "w"),
    "0 + f |": ("f",),
    "x + f |": ("x", "f"),
    "x + w + f |": ("x", "w", "f"),
}


def _factors(rng, structure, count):
    index = {}
    for name, outer in structure.items():
        most = 5 if outer else max(3, min(60, count // 6))
        levels = int(np.exp(rng.uniform(np.log(2), np.log(most + 1))))
        own = rng.choice(levels, count, p=rng.dirichlet(np.full(levels, 2.0)))
        own[:2] = 0, 1
        index[name] = own if outer is None else pd.factorize(index[outer] * levels + own)[0]
    return index


def _outcome(rng, family, linear):
    count = len(linear)
    if family == "gaussian":
        unit, origin = 10 ** rng.uniform(-3, 3), rng.choice([0, 50])
        sd = 10 ** rng.uniform(-1.3, 0.3)
        if rng.random() < 0.2:
            se = sd * rng.lognormal(0, 0.5, count)
            return {"y": unit * (origin + rng.normal(linear, se)), "se": unit * se}, {"se": "se"}
        return {"y": unit * (origin + rng.normal(linear, sd))}, {}
    if family == "lognormal":
        return {"y": rng.lognormal(3 + linear / 2, 10 ** rng.uniform(-1, 0))}, {}
    if family == "binomial":
        trials = rng.integers(1, rng.choice([2, 2, 40]), count)
        risk = expit(linear + rng.uniform(-3, 1))
        return {"y": rng.binomial(trials, risk), "n": trials}, {"trials": "n"}
    if family == "ordinal":
        cuts = np.sort(rng.normal(0, 1.5, rng.integers(2, 6)))
        y = cuts.searchsorted(linear - linear.mean() + rng.logistic(size=count))
        return {"y": y}, {"categories": list(range(len(cuts) + 1))}
    mean, shape = np.exp(0.7 * linear + rng.uniform(-1.5, 3)), 10 ** rng.uniform(-0.3, 1.3)
    if family == "gamma":
        return {"y": rng.gamma(shape, mean / shape)}, {}
    exposure = rng.uniform(0.5, 3, count)
    rate = mean if family == "poisson" else rng.gamma(shape, mean / shape)
    return {"y": rng.poisson(rate * exposure), "years": exposure}, {"exposure": "years"}


def random_formula(number, families=("gaussian", "gaussian", "gaussian", "lognormal")):
    """A table and its keys. Factors have 2 levels or more, and a quarter of the true sds are 0."""
    rng = np.random.default_rng([number, *"".join(families).encode()])
    family, structure = str(rng.choice(families)), _STRUCTURES[rng.integers(len(_STRUCTURES))]
    count = int(10 ** rng.uniform(1.6, 2.7))
    index = _factors(rng, structure, count)
    x, w, f = rng.normal(size=count), rng.integers(2, size=count), rng.integers(3, size=count)
    t = rng.normal(size=index["a"].max() + 1)[index["a"]]
    values = {"x": [x], "w": [w - 0.5], "f": [f == 1, f == 2]}
    shared = str(rng.choice(_SHARED))
    linear = (
        0.5 * x * ("x" in shared) + 0.4 * (f == 1) * ("f" in shared) + 0.3 * t * ("t" in shared)
    )
    terms, room = [shared], 5 if family in ("gaussian", "lognormal") else 3
    for name in structure:
        fitting = [k for k, own in _VARYING.items() if sum(len(values[c]) for c in own) < room]
        bar = fitting[rng.integers(len(fitting))]
        columns = [np.ones(count), *(column for own in _VARYING[bar] for column in values[own])]
        room = max(1, room - len(columns) + 1)
        for column in columns:
            sd = 10 ** rng.uniform(-1, 0.1) * (rng.random() > 0.25)
            linear = linear + rng.normal(0, sd, index[name].max() + 1)[index[name]] * column
        terms.append(f"({' '.join(bar.split())} {name})")
    outcome, keys = _outcome(rng, family, linear)
    origin = 0 if "||" in "".join(terms) else rng.choice([0, 3, 2000])
    table = pd.DataFrame({name: [f"{name}{at}" for at in own] for name, own in index.items()})
    table = table.assign(x=origin + x, w=w, f=np.array(["p", "q", "r"])[f], t=t, **outcome)
    return table, keys | {"formula": f"y ~ {' + '.join(terms)}", "family": family}
