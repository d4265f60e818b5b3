"""The efficiency benchmark, with the sides that need no peer installed."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.speed import efficiency, sides
from partialpool.engines.analytic.solution import solve
from tests.support.fitting import simulated


def test_both_stan_sides_reach_the_analytic_posterior(tmp_path):
    options = Namespace(sides=["partialpool", "textbook Stan"], limit=120, repeats=1)
    table = efficiency.medians(pd.DataFrame(efficiency.measure("murder rates", tmp_path, options)))
    assert table["side"].tolist() == options.sides
    assert table["agrees"].all()
    assert (table["rate"] > 0).all()


def test_another_posterior_and_a_passed_limit_are_reported():
    engine = simulated("binomial", (30,), 25, {"rate": 0.15, "concentration": 15}, 1)
    tables = solve(engine, 1).tables
    medians = np.append(tables.population["q50"], tables.groups["q50"])
    contest = efficiency.Contest(engine, medians, 0, 120, 1, 1)
    sampler = sides.textbook(engine, centred=True)
    assert contest.score("right", sampler, 1000, 1, 120)["agrees"]
    wrong = replace(contest, medians=1.1 * medians)
    assert not wrong.score("wrong", sampler, 1000, 1, 120)["agrees"]
    assert np.isnan(contest.score("endless", sampler, 10**7, 1, 0.2)["rate"])
