"""What `theta`, `intercept` and `overall` mean, whatever the categories are called."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from partialpool.compare.assessment import assess
from partialpool.data import read_cases
from partialpool.decisions.columns import decide
from partialpool.engines.analytic.solution import solve
from partialpool.model.priors.density import location_moments
from partialpool.model.priors.grammar import Prior
from partialpool.model.simulation import draw_truth
from partialpool.predict.predictions import predict
from partialpool.verify.audit.identity import audit
from tests.support.real_data import analysis_of, engine_from

KEYS = {
    "normal": {"model": "normal", "outcome": "value"},
    "regression": {"model": "regression", "outcome": "value", "varying": "x", "correlated": False},
    "poisson": {"model": "poisson", "events": "y", "exposure": "n"},
    "logistic": {"model": "logistic", "successes": "y", "trials": "n"},
    "nested": {"model": "poisson", "events": "y", "exposure": "n", "group": ["area", "g"]},
}


def districts(seed):
    """Twelve districts in three age bands. The old have 150 times the risk of the young, and the
    four districts of the south have three times that of the north."""
    rng = np.random.default_rng(seed)
    g, band = np.divmod(np.arange(36), 3)
    linear = np.array([-8.0, -5.5, -3])[band] + np.log(3) * (g >= 8) + rng.normal(0, 0.15, 12)[g]
    table = pd.DataFrame({"g": g, "area": g // 2, "n": rng.integers(300, 1500, 36)})
    return table.assign(
        age=np.array(["0-39", "40-69", "70+"])[band],
        side=np.where(g >= 8, "south", "north"),
        x=rng.normal(size=36),
        true_risk=expit(linear),
        y=rng.binomial(table["n"], expit(linear)),
        value=linear + rng.normal(0, 0.3, 36),
    )


def solved(table, seed=1, **keys):
    engine = engine_from(table, **keys)
    solution = solve(engine, seed)
    return engine, engine.draw_state(solution.draws[:4000], np.random.default_rng(1)), solution


def estimates(table, **keys):
    engine, state, solution = solved(table, **keys)
    assert audit(engine, solution).passed
    population = solution.tables.population
    published = [solution.tables.groups, population[population["parameter"].str.match("overall")]]
    cases = read_cases(table[:6], analysis_of(**keys).reading(), engine.data)
    return pd.concat(published), predict(engine, state, solution, cases, seed=1)


@pytest.mark.parametrize(("seed", "model"), list(enumerate(KEYS)))
def test_no_estimate_depends_on_the_reference_or_on_the_categories_names(seed, model):
    table, keys = districts(seed), KEYS[model] | {"covariates": ["age", "side"]}
    first, predicted = estimates(table, **keys)
    renamed = table.assign(side=table["side"].map({"south": "A", "north": "B"}))
    second, again = estimates(renamed, **keys, reference={"age": "70+"})
    sd = (first["q75"] - first["q25"]).to_numpy()[:, None] / 1.35
    quartiles = ["q25", "q50", "q75"]
    assert np.abs((first[quartiles].to_numpy() - second[quartiles].to_numpy()) / sd).max() < 0.05
    # Predictions are means of 4,000 draws of the parameters, on each side.
    errors = np.sqrt(2 / 4000) * predicted["sd"].to_numpy()
    assert np.nanmax(np.abs(predicted["mean"].to_numpy() - again["mean"]) / errors) < 4.5


@pytest.mark.parametrize("model", ["poisson", "logistic"])
def test_age_adjusted_rates_are_those_of_everybody_and_a_bad_region_shows(model):
    table = districts(1)
    engine, state, solution = solved(table, **KEYS[model], covariates=["age", "side"])
    found = decide(engine, state, solution, seed=1)
    theta = found.groups.query("parameter == 'theta'")
    shares = table.groupby("age")["n"].sum() / table["n"].sum()
    direct = (table["y"] / table["n"] * table["age"].map(shares)).groupby(table["g"]).sum()
    own = assess(engine, solution, 1).table.query("parameter == 'theta' and method == 'none'")
    assert np.abs((direct.to_numpy() - own["mean"]) / own["sd"]).max() < 1
    true = (table["true_risk"] * table["age"].map(shares)).groupby(table["g"]).sum()
    assert np.abs((true.to_numpy() - theta["mean"]) / theta["sd"]).max() < 3.5
    overall = found.population.set_index("parameter").loc["overall"]
    assert abs(overall["mean"] - direct.mean()) < overall["sd"]
    assert theta["stands_out"].tolist() == ["below"] * 8 + ["above"] * 4
    assert theta["oe_ratio_q2.5"][8:].min() > 1 > theta["oe_ratio_q97.5"][:8].max()


def test_the_overall_effect_of_a_meta_regression_is_that_of_all_its_studies():
    table = pd.DataFrame({"g": range(8), "kind": list("abbbbbbb"), "se": 0.1})
    table["y"] = np.where(table["kind"] == "a", -0.3, 0.5) + np.linspace(-0.05, 0.05, 8)
    solution = solved(table, model="normal", outcome="y", se="se", covariates="kind")[2]
    overall = solution.tables.population.set_index("parameter").loc["overall"]
    assert overall["mean"] == pytest.approx(table["y"].mean(), abs=0.05 * overall["sd"])


def test_an_outside_model_that_expects_half_the_deaths_is_said_to():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"g": np.arange(600) % 10, "risk": rng.uniform(0.05, 0.2, 600)})
    table["y"] = rng.uniform(size=600) < 2 * table["risk"]
    found = decide(*solved(table, model="logistic", successes="y", expected="risk"), seed=1)
    theta = found.groups.query("parameter == 'theta'")
    assert theta["expected_outside"].tolist() == pytest.approx(
        table.groupby("g")["risk"].sum().tolist()
    )
    ratio = found.population.set_index("parameter").loc["oe_ratio"]
    deaths, risk = table["y"].sum(), table["y"].mean()
    assert ratio["mean"] == pytest.approx(deaths / table["risk"].sum(), abs=0.1 * ratio["sd"])
    assert ratio["sd"] == pytest.approx(np.sqrt(deaths * (1 - risk)) / table["risk"].sum(), rel=0.1)
    assert (theta["oe_ratio_q2.5"] > 1).all()


def test_every_two_categories_differ_alike_under_the_default_prior():
    priors = [Prior("averaged", (1, 3)), *[Prior("contrast", (2,), "kind")] * 3]
    mean, precision = location_moments(priors)
    to_levels = np.column_stack([np.ones(4), np.eye(4)[:, 1:]])
    assert to_levels @ mean == pytest.approx(np.ones(4))
    covariance = to_levels @ np.linalg.inv(precision) @ to_levels.T
    assert covariance == pytest.approx(9 + 2 * (np.eye(4) - 1 / 4))


def test_true_values_are_drawn_from_those_priors():
    engine, rng = (
        engine_from(districts(1), **KEYS["poisson"], covariates="age"),
        np.random.default_rng(1),
    )
    drawn = pd.DataFrame(
        [{k: v[0] for k, v in draw_truth(engine, {}, rng).items()} for _ in range(400)]
    )
    older, oldest = drawn["coef[age=40-69]"], drawn["coef[age=70+]"]
    average = np.log(drawn["rate"]) + (older + oldest) / 3
    for values in (older, oldest - older, average):
        assert values.std() == pytest.approx(2.5, abs=4 * 2.5 / np.sqrt(800))
