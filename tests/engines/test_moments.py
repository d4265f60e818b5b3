"""Which moments are published."""

from partialpool.engines.analytic.solution import solve
from tests.support.formulas import formula_engine, keys_of, table_of


def test_the_sd_of_a_correlated_slope_has_a_mean_under_the_default_priors():
    engine = formula_engine(table_of("BodyWeight"), **keys_of("BodyWeight"))
    population = solve(engine, 1, 0.02).tables.population.set_index("parameter")
    assert population.loc["tau[Time|Rat]", ["mean", "sd"]].notna().all()
