"""Groups whose rows of counts vary more than binomial or Poisson ones."""

import numpy as np
import pandas as pd
from scipy.special import expit

from partialpool.engines.analytic.integration import integrate_posterior
from partialpool.tabulation import overall_draws
from tests.support.real_data import engine_from

KEYS = {
    "poisson": {"model": "poisson", "events": "y", "exposure": "n"},
    "binomial": {"model": "binomial", "successes": "y", "trials": "n"},
    "logistic": {"model": "logistic", "successes": "y", "trials": "n", "covariates": "z"},
    "adjusted poisson": {"model": "poisson", "events": "y", "exposure": "n", "covariates": "z"},
    "nested poisson": {"model": "poisson", "events": "y", "exposure": "n", "group": ["r", "g"]},
    "nested binomial": {"model": "binomial", "successes": "y", "trials": "n", "group": ["r", "g"]},
}


def counts(rng, model, groups, rows, ratio, spread=0.0, size=40, level=-1.5):
    """Rows with `ratio` times the usual variance, in groups whose levels have the sd `spread`."""
    keys, group = KEYS[model], np.arange(groups).repeat(rows)
    z = rng.normal(size=len(group))
    linear = level + rng.normal(0, spread, groups)[group] + 0.4 * z * ("covariates" in keys)
    if ratio == 1:
        mean = np.exp(linear) if "events" in keys else expit(linear)
    elif "events" in keys:
        shape = size * np.exp(level) / (ratio - 1)
        mean = rng.gamma(shape, np.exp(linear) / shape)
    else:
        concentration = (size - 1) / (ratio - 1) - 1
        mean = rng.beta(concentration * expit(linear), concentration * expit(-linear))
    y = rng.poisson(size * mean) if "events" in keys else rng.binomial(size, mean)
    return pd.DataFrame({"r": group // 4, "g": group, "z": z, "n": size, "y": y}), keys


def standing_out(table, keys):
    """How many groups' 95% intervals exclude the overall value, as in groups.csv's `stands_out`."""
    engine, rng = engine_from(table, **keys), np.random.default_rng(1)
    nodes = integrate_posterior(engine, rng, 0.03)[0].draw(800, rng)
    state = engine.draw_state(nodes, rng)
    theta = engine.draw_units(state, engine.standard.groups, rng)["theta"]
    low, high = np.quantile(theta - overall_draws(engine, state)["theta"], [0.025, 0.975], axis=0)
    return int(((low > 0) | (high < 0)).sum())


def random_analysis(seed):
    """Unequal rows, from sparse to large counts, in groups that may or may not differ."""
    rng = np.random.default_rng([seed, *b"overdispersed"])
    model = str(rng.choice(list(KEYS), p=[0.3, 0.25, 0.15, 0.2, 0.05, 0.05]))
    groups = int(np.exp(rng.uniform(np.log(8 if "nested" in model else 2), np.log(40))))
    size, rows = int(np.exp(rng.uniform(np.log(12), np.log(3000)))), int(rng.integers(2, 10))
    spread = rng.uniform(0, 1.2) * (rng.uniform() > 0.3)
    table, keys = counts(
        rng, model, groups, rows, rng.uniform(1, 8), spread, size, rng.uniform(-4, 0)
    )
    return table[(rng.uniform(size=len(table)) > 0.2) | (table.index % rows == 0)], keys
