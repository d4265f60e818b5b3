"""Simulated meta-analyses of counts. They are not drawn from the fitted model: the baseline that
varies between studies is the lower of the two arms' risks, and it is skewed."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from partialpool.engines.analytic.integration import integrate_posterior
from partialpool.engines.analytic.population import summarise_population
from tests.support.real_data import engine_from

MEASURES = ("log_odds_ratio", "log_risk_ratio", "risk_difference")
COLUMNS = {"treated": {"events": "a", "trials": "n1"}, "control": {"events": "c", "trials": "n0"}}


@dataclass(frozen=True)
class Setting:
    measure: str
    risk: float  # a typical study's, in the arm with the lower one
    allocation: float  # treated subjects to each control
    studies: int
    size: float  # subjects in a typical control arm
    mu: float
    tau: float


def random_setting(measure, has_effect, rng):
    """Risks from 0.05% to 30%, 1:1 to 4:1, and 10 to 150 studies. An effect goes either way, by a
    ratio of 1.5 to 3, and differs between studies in half of the settings."""
    risk, studies, size, ratio = np.exp(
        rng.uniform(np.log([0.0005, 10, 50, 1.5]), np.log([0.3, 150, 1000, 3]))
    )
    if measure != "log_odds_ratio":
        ratio = min(ratio, 0.5 / risk)  # which keeps the higher risk below 1
    effect = risk * (ratio - 1) if measure == "risk_difference" else np.log(ratio)
    mu = has_effect * effect * rng.choice([-1, 1])
    tau = abs(mu) * rng.choice([0, 0.3])
    return Setting(measure, risk, int(rng.integers(1, 5)), round(studies), size, mu, tau)


def simulated_counts(setting, rng):
    count = setting.studies
    control = np.ceil(setting.size * rng.lognormal(0, 0.5, count))
    trials = np.array([np.round(setting.allocation * control), control]).astype(int)
    effect = rng.normal(setting.mu, setting.tau, count)
    odds = setting.risk / (1 - setting.risk) * rng.gamma(4, 1 / 4, count)
    lower = odds / (1 + odds)
    higher = {
        "log_odds_ratio": expit(logit(lower) + np.abs(effect)),
        "log_risk_ratio": lower * np.exp(np.abs(effect)),
        "risk_difference": lower + np.abs(effect),
    }[setting.measure].clip(max=1)
    events = rng.binomial(trials, np.where([effect > 0, effect <= 0], higher, lower))
    columns = {"a": events[0], "n1": trials[0], "c": events[1], "n0": trials[1]}
    return pd.DataFrame({"study": [f"s{j}" for j in range(count)], **columns})


def arms_engine(table, measure, **keys):
    keys |= {"measure": measure, "total_row": "keep", **COLUMNS}
    return engine_from(table, model="normal", group="study", **keys)


def overall_interval(engine):
    """The analytic route's 2.5%, 50% and 97.5% points, without the work on the studies' own."""
    integration = integrate_posterior(engine, np.random.default_rng(0), 0.02)[0]
    return summarise_population(engine.overall, integration)[0][0, [2, 4, 6]]


def moderated_counts(measure):
    """Sixteen comparisons in ten studies, whose effects fall with a dose; and the true values."""
    rng, unit = np.random.default_rng(1), 0.04 if measure == "risk_difference" else 1
    study, dose = np.arange(16) % 10, np.resize([-1, 1, 0.2], 16)
    dose -= dose.mean()
    effect = unit * (-0.3 - 0.7 * dose + rng.normal(0, 0.3, 10)[study])
    control = rng.uniform(0.07, 0.12, 16)
    treated = {
        "log_odds_ratio": expit(logit(control) + effect),
        "log_risk_ratio": control * np.exp(effect),
        "risk_difference": control + effect,
    }[measure]
    n0 = np.geomspace(15, 900, 16).astype(int)
    counts = {"a": rng.binomial(2 * n0, treated), "n1": 2 * n0, "c": rng.binomial(n0, control)}
    table = pd.DataFrame({"study": study, "dose": 3 + dose, **counts, "n0": n0})
    return table, {"overall": -0.3 * unit, "coef[dose]": -0.7 * unit}
