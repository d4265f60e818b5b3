from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import betaln, expit

from partialpool import engines
from partialpool.engines.analytic.solution import solve
from partialpool.figures.density import Density
from tests.support.fitting import design_of, model_of

DATA = Path(__file__).parents[2] / "data"


def density_of(model, priors, outcome, size=None, se=None):
    count = len(outcome)
    size = np.ones(count) if size is None else size
    data = design_of(tuple(map(str, range(count))), np.arange(count), outcome, size, se)
    engine = engines.build(data, model_of(model, priors=priors))
    return Density(engine, solve(engine, 1))


def assert_proportional(surface, log_density):
    """Within the 95% contour, and away from the grid's edge, where differences are one-sided."""
    inside = surface.density > surface.levels([0.95])[0]
    inside[[0, -1]] = inside[:, [0, -1]] = False
    assert inside.sum() > 200
    assert np.ptp(np.log(surface.density[inside]) - log_density[inside]) < 0.01


def test_the_rats_contours_are_the_textbook_density_on_its_own_axes():
    rats = pd.read_csv(DATA / "rat_tumours.csv")
    y, n = rats["tumours"].to_numpy(float), rats["rats"].to_numpy(float)
    priors = {"rate": "beta(1, 1)", "concentration": "power(-1.5)"}
    surface = density_of("binomial", priors, y, n).surface
    a, b = (np.exp(surface.y) * expit(sign * surface.x) for sign in (1, -1))
    likelihood = betaln(a[..., None] + y, b[..., None] + n - y).sum(-1) - len(y) * betaln(a, b)
    assert_proportional(surface, np.log(a * b) - 2.5 * surface.y + likelihood)


def test_the_schools_contours_and_marginal_are_the_textbook_ones():
    schools = pd.read_csv(DATA / "eight_schools.csv")
    y, se = schools["effect"].to_numpy(float), schools["se"].to_numpy(float)
    density = density_of("normal", {"mu": "flat", "tau": "flat"}, y, se=se)
    surface = density.surface
    variance = se**2 + surface.y[..., None] ** 2
    squares = (y - surface.x[..., None]) ** 2 / variance
    assert_proportional(surface, -(np.log(variance) + squares).sum(-1) / 2)
    reached = density.cdf("tau", np.array([0.243, 5.239, 20.752]))
    assert reached == pytest.approx([0.025, 0.5, 0.975], abs=0.001)
