"""effects.csv against averages that are written out from the user's table and the draws."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

from partialpool import api
from partialpool.effects import averaging
from partialpool.effects.results import COLUMNS
from partialpool.effects.table import contour_probability
from partialpool.errors import UserError
from partialpool.workflow.storage import load, store
from tests.support.every_model import ANALYSES
from tests.support.formula_fits import analysis_of, fit_table, fitted
from tests.support.formulas import formula_engine


def draws_of(fit):
    return {k: v[:, None] for k, v in fit.record.sample.state.items() if v.ndim == 1}


def of_categories(s, column, values):
    """The coefficient of each row's category."""
    zero = 0 * next(iter(s.values()))
    return np.hstack([s.get(f"coef[{column}={value}]", zero) for value in values])


def assert_summarises(row, draws):
    """To rounding, or to Monte Carlo error where the row has the analytic route's summaries."""
    draws = draws.ravel()
    if np.allclose(row["q50"], np.median(draws), rtol=1e-6):
        quantiles = np.quantile(draws, [0.025, 0.975])
        assert [row["q2.5"], row["q97.5"]] == pytest.approx(quantiles, rel=1e-5)
    else:
        for name, p in (("q2.5", 0.025), ("q50", 0.5), ("q97.5", 0.975)):
            error = np.sqrt(p * (1 - p) / (len(draws) / 5))  # a fifth count as independent
            assert abs(np.mean(draws < row[name]) - p) < 4.5 * error
    if row["parameter"] != "mean":
        assert row["p_increase"] == pytest.approx(np.mean(draws > (row["parameter"] == "ratio")))


def assert_all_rows_match(fit, outcome, weights=None, categories=("",)):
    """`outcome(s, table, category)` gives each row's mean for each draw."""
    s, table, effects = draws_of(fit), fit.table, fit.record.effects.table
    assert set(effects["category"]) == set(categories)

    def setting(rows, name, label):
        return rows.assign(**{name: type(rows[name].tolist()[0])(label)})

    for _, row in effects[effects["parameter"] != "joint_test"].iterrows():
        name = row["predictor"]
        rows = setting(table, *row["within"].split("=")) if row["within"] else table

        def mean(rows, category=row["category"]):
            return np.average(outcome(s, rows, category), axis=1, weights=weights)

        if row["parameter"] == "slope":
            low, high = (mean(rows.assign(**{name: rows[name] + h})) for h in (-1e-4, 1e-4))
            draws = (high - low) / 2e-4
        else:
            draws = mean(setting(rows, name, row["level"]))
        if row["versus"]:
            base = mean(setting(rows, name, row["versus"]))
            draws = draws / base if row["parameter"] == "ratio" else draws - base
        assert_summarises(row, draws)


def kinds(fit):
    return set(map(tuple, fit.record.effects.table[["predictor", "parameter"]].to_numpy()))


def test_gaussian_with_an_interaction():
    def outcome(s, t, _):
        slope = s["coef[Time]"] + of_categories(s, "Time:Diet", t["Diet"])
        return s["coef[intercept]"] + of_categories(s, "Diet", t["Diet"]) + slope * t["Time"].values

    fit = fitted("BodyWeight")
    assert_all_rows_match(fit, outcome)
    quartiles = {f"Time={time}" for time in (15, 36, 50)}
    assert set(fit.record.effects.table["within"]) == {"", "Diet=1", "Diet=2", "Diet=3"} | quartiles


def test_lognormal_means_include_the_noise():
    def outcome(s, t, _):
        return np.exp(
            s["coef[intercept]"] + s["coef[Days]"] * t["Days"].values + s["sigma"] ** 2 / 2
        )

    assert_all_rows_match(fitted("sleepstudy, logged"), outcome)


def test_binomial_rows_count_by_their_trials():
    fit = fitted("cbpp")
    assert_all_rows_match(
        fit,
        lambda s, t, _: expit(s["coef[intercept]"] + of_categories(s, "period", t["period"])),
        fit.table["size"],
    )
    assert kinds(fit) == {("period", k) for k in ("mean", "difference", "ratio", "joint_test")}


def test_gamma_slopes_are_per_unit_of_the_column():
    assert_all_rows_match(
        fitted("Orange"),
        lambda s, t, _: np.exp(s["coef[intercept]"]) * t["age"].values ** s["coef[log(age)]"],
    )


def test_ordinal_has_the_mean_category_and_each_probability():
    def outcome(s, t, category):
        linear = of_categories(s, "temp", t["temp"]) + of_categories(s, "contact", t["contact"])
        above = [1, *(expit(linear - s[f"cut[{k}]"]) for k in range(1, 5)), 0]
        return above[int(category) - 1] - above[int(category)] if category else sum(above)

    assert_all_rows_match(fitted("wine"), outcome, categories=["", *"12345"])


def by_keys(name, **keys):
    table, own = ANALYSES[name](np.random.default_rng(1))
    return fit_table(table, group="g", **own | keys)


def centred(fit, t, name, weights=None):
    return t[name].to_numpy() - np.average(fit.table[name], weights=weights)


def test_poisson_by_keys():
    fit = by_keys("poisson")
    years = fit.table["years"]

    def outcome(s, t, _):
        linear = s["coef[age]"] * centred(fit, t, "age", years) + of_categories(
            s, "kind", t["kind"]
        )
        return s["rate"] * np.exp(linear)

    assert_all_rows_match(fit, outcome, years)
    ratios = fit.record.effects.table.query("parameter == 'ratio'")["q50"]
    assert list(ratios) == list(fit.record.answer.population["ratio_q50"].dropna()[1:])


@pytest.mark.system
def test_logistic_by_keys_keeps_outside_risks_and_samples_many_rows(monkeypatch):
    fit = by_keys("logistic")

    def outcome(s, t, _):
        offset = np.log(t["risk"] / (1 - t["risk"])).to_numpy()
        return expit(s["mu"] + s["coef[trait]"] * centred(fit, t, "trait") + offset)

    assert_all_rows_match(fit, outcome)
    # With these wide draws, the worst case, on twenty times the rows.
    rng, many = np.random.default_rng(2), pd.concat([fit.table] * 20, ignore_index=True)
    many["risk"] = expit(rng.normal(-1, 0.7, len(many)))
    engine, state = formula_engine(many, **fit.keys), fit.record.sample.state
    rough = averaging.Averager(engine, state).slopes("trait", {})["theta"]
    monkeypatch.setattr(averaging, "MOST_ROWS", len(many))
    exact = averaging.Averager(engine, state).slopes("trait", {})["theta"]
    errors = np.subtract(*(np.quantile(own, [0.025, 0.5, 0.975]) for own in (rough, exact)))
    assert 0 < np.abs(errors).max() < exact.std() / np.sqrt(10_000) * 2.7  # a tail quantile's error


def test_a_varying_slope_by_keys_is_the_populations(tmp_path):
    fit = by_keys("regression", focus="x")

    def outcome(s, t, _):
        return s["mu[intercept]"] + s["mu[x]"] * t["x"].values + of_categories(s, "kind", t["kind"])

    assert_all_rows_match(fit, outcome)
    store(fit.record.effects, tmp_path / "effects")
    effects, population = load(tmp_path / "effects"), fit.record.answer.population
    wanted = population.set_index("parameter")
    assert effects.of_focus("slope")["q2.5"].item() == wanted.loc["mu[x]", "q2.5"]
    (varying,) = effects.varying
    assert varying.estimand == "slope[x]" and varying.typical["q50"] == wanted.loc["mu[x]", "q50"]


def test_moderators_of_two_arms_have_their_ratios():
    table, keys = ANALYSES["two counts"](np.random.default_rng(1))
    table["blind"] = [0, 1, 1] * 3
    fit = fit_table(table, group="g", covariates="blind", **keys)
    assert_all_rows_match(
        fit, lambda s, t, _: s["mu"] + s["coef[blind]"] * centred(fit, t, "blind")
    )
    effects = fit.record.effects.table
    assert list(effects["parameter"] + effects["level"]) == ["mean0", "mean1", "difference1"]
    np.testing.assert_allclose(effects["ratio_q50"], np.exp(effects["q50"]))


@pytest.mark.system
def test_negative_binomial_with_exposure_and_an_empty_cell():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"g": np.arange(180) % 12, "t": rng.uniform(1, 9, 180)})
    table = table.assign(a=rng.choice(list("pqr"), 180), b=rng.choice(list("uv"), 180))
    table = table[(table["a"] != "r") | (table["b"] != "v")]
    mean = table["t"] * np.exp(rng.normal(1, 0.4, 12)[table["g"]] + 0.5 * (table["a"] == "q"))
    table = table.assign(y=rng.poisson(rng.gamma(4, mean / 4)))
    fit = fit_table(
        table, formula="y ~ a * b + offset(log(t)) + (1 | g)", family="negative_binomial"
    )

    def outcome(s, t, _):
        both = s["coef[a=q:b=v]"] * ((t["a"] == "q") & (t["b"] == "v")).to_numpy()
        main = of_categories(s, "a", t["a"]) + of_categories(s, "b", t["b"])
        return np.exp(s["coef[intercept]"] + main + both)

    assert_all_rows_match(fit, outcome, table["t"])
    means = fit.record.effects.table.query("predictor == 'a' and parameter == 'mean'")
    assert means.groupby("within")["level"].sum().to_dict() == {"": "pq", "b=u": "pqr", "b=v": "pq"}


def test_what_an_aliased_term_would_have_told_is_left_out():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"a": list("ppq") * 20, "b": list("uvu") * 20, "g": np.arange(60) // 6})
    table = table.assign(y=rng.normal(size=60), x=np.where(table["a"] == "p", rng.random(60), 0.5))
    engine = formula_engine(table, formula="y ~ a * b + a * x + (1 | g)")
    averager = averaging.Averager(engine, engine.rough_state)
    cells = [{"factor(a)": a, "factor(b)": b, "x": 0.5} for a in (0, 1) for b in (0, 1)]
    assert [averager.is_estimable(cell) for cell in cells] == [True, True, True, False]
    assert averager.slopes("x", {"factor(a)": 0}) and not averager.slopes("x", {})


def test_the_focus_has_what_a_new_group_may_see():
    fit = fitted("sleepstudy, logged").after(api.decide, focus="Days")
    (found,), s = fit.record.effects.varying, draws_of(fit)
    assert (found.factor, found.estimand, found.ratio_name) == (0, "slope[Days]", "ratio")
    assert found.between_sd["q50"] == pytest.approx(np.median(s["tau[Days|Subject]"]))
    for name, p in (("q2.5", 0.025), ("q50", 0.5), ("q97.5", 0.975)):
        below = stats.norm.cdf(found.new_group[name], s["coef[Days]"], s["tau[Days|Subject]"])
        assert abs(below.mean() - p) < 4.5 * np.sqrt(p * (1 - p) / (10 * len(below)))
    above = stats.norm.sf(0, s["coef[Days]"], s["tau[Days|Subject]"]).mean()
    assert found.p_increase_in_new_group == pytest.approx(above)
    assert fitted("BodyWeight").after(api.decide, focus="Diet").record.effects.varying == ()


def test_the_joint_test_is_the_f_test_of_a_student_posterior():
    centre, shape, count = np.array([2.0, -1.0]), np.array([[1, 0.4], [0.4, 2]]), 100_000
    draws = stats.multivariate_t(centre, shape, df=8).rvs(count, random_state=1)
    wanted = stats.f.sf(centre @ np.linalg.solve(shape, centre) / 2, 2, 8)
    rank, found = contour_probability(np.column_stack([draws, draws.sum(axis=1)]))
    assert rank == 2 and abs(found - wanted) < 4.5 * np.sqrt(2 * wanted / count)


def test_no_predictors_give_only_a_header():
    table = fitted("Pastes").record.effects.table
    assert table.empty and list(table.columns) == COLUMNS


@pytest.mark.parametrize(
    ("keys", "hint"),
    [
        ({"formula": "y ~ log(dose) + (1 | g)"}, "Did you mean 'dose'"),
        ({"model": "regression", "group": "g", "outcome": "y", "varying": "dose"}, "mean 'dose'"),
        ({"formula": "y ~ (1 | g)"}, "This model has none"),
    ],
)
def test_a_focus_that_is_no_predictor_is_refused(keys, hint):
    with pytest.raises(UserError, match=f"focus.*{hint}"):
        analysis_of(focus="dosse", **keys)
