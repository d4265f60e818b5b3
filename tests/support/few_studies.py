"""Meta-analyses of a few studies, whose spread the data can hardly show."""

import numpy as np

from partialpool.engines.analytic.integration import integrate_posterior
from tests.support.fitting import engine_of


def covers(rng, studies, tau):
    """Whether the 95% intervals hold the true mean, and a new study's true effect.

    `tau` is in typical standard errors.
    """
    se = rng.lognormal(0, 0.3, studies)
    engine = engine_of("normal", rng.normal(0, np.hypot(tau, se)), se=se)
    rule = integrate_posterior(engine, rng, 0.01)[0].rule
    mean = engine.overall(rule.nodes)["overall"]
    new = engine.new_groups(rule.nodes, engine.data)["theta"]
    truths = (mean, 0.0), (new, rng.normal(0, tau))
    below = [rule.weights @ law.cdf(np.array([x]), np.array([0]))[:, 0] for law, x in truths]
    return np.abs(np.array(below) - 0.5) < 0.475
