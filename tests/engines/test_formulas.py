"""Formulas against lme4 2.0.6, against plain dense algebra, and against the keys' engines."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit, logsumexp, softmax

import partialpool
from partialpool.engines.analytic.solution import solve
from partialpool.engines.multilevel.normal_summaries import given_nodes
from partialpool.integrate.modes import climb
from partialpool.model.likelihoods.ordinal import Ordinal
from partialpool.results import PROBABILITIES, SUMMARY_COLUMNS
from partialpool.verify.audit.formulas.identity import audit_formula
from tests.support.fitting import fit
from tests.support.formula_fits import SMALL, fitted
from tests.support.formulas import formula_engine, keys_of, table_of
from tests.support.random_formulas import FAMILIES, random_formula

# lme4's REML estimates: the sds and correlations in the order of population.csv, and then some
# coefficients with their standard errors.
REML = {
    "Pastes": ([1.2874, 2.9041, 0.8234], {"intercept": (60.0533, 0.6769)}),
    "Penicillin": ([0.8467, 1.9316, 0.5499], {"intercept": (22.9722, 0.8086)}),
    "cake": ([6.4682, 4.5245], {"intercept": (29.1333, 2.0381), "recipe=B": (-2.2667, 2.8823)}),
    "Machines": (
        [4.079, 8.625, 4.390, 0.803, 0.622, 0.771, 0.9616],
        {"Machine=B": (7.9667, 2.4209), "Machine=C": (13.9167, 1.5402)},
    ),
    "BodyWeight": (
        [36.939, 0.2484, -0.149, 4.4436],
        {"Time": (0.35964, 0.09114), "Time:Diet=2": (0.60584, 0.15785)},
    ),
    "Chem97": (
        [0.1215, 1.0799, 2.2703],
        {"intercept": (5.6355, 0.0312), "gcsecnt": (2.4726, 0.0169)},
    ),
    "InstEval": (
        [0.3256, 0.5150, 0.0831, 1.1775],
        {"intercept": (3.2826, 0.0293), "service": (-0.0926, 0.0134)},
    ),
}
SLOW = pytest.mark.system


def restricted_maximum(table, **keys):
    """The engine, and the peak of the scales' likelihood under flat coefficients."""
    engine = formula_engine(table, **keys, priors={"coef": "flat"})

    def likelihood(nodes):
        return engine.log_density(nodes) - engine.scales.at(nodes).log_prior

    return engine, climb(likelihood, engine.modes[0].position, precision=0.001).position[None]


@pytest.mark.parametrize("name", [*list(REML)[:-1], pytest.param("InstEval", marks=SLOW)])
def test_the_restricted_maximum_is_lme4s(name):
    engine, node = restricted_maximum(table_of(name), **keys_of(name))
    scales, coefficients = REML[name]
    published = engine.scales.at(node).published
    found = [published[own][0] for own in engine.population if own in published]
    assert found == pytest.approx(scales, rel=2e-4, abs=6e-4)  # the digits that lme4 printed
    given = given_nodes(engine, node, [], True)
    for column, wanted in coefficients.items():
        at = engine.locations.names.index(f"coef[{column}]")
        assert (given.mean[0, at], given.sd[0, at]) == pytest.approx(wanted, rel=2e-4, abs=6e-5)


def test_a_rats_slope_includes_its_diet():
    engine, node = restricted_maximum(table_of("BodyWeight"), **keys_of("BodyWeight"))
    names = [estimand.name for estimand in engine.model.estimands]
    slopes = given_nodes(engine, node, [0], False).mean.reshape(len(names), -1)[
        names.index("slope[Time]")
    ]
    rats = [engine.data.labels.index(label) for label in ("9", "10", "11")]
    assert slopes[rats] == pytest.approx([1.006, 1.313, 0.405], abs=6e-4)


def tangled():
    """Three nested factors crossed with a fourth, with slopes at several, and a trait."""
    rng = np.random.default_rng(5)
    c = rng.integers(24, size=150)
    table = pd.DataFrame({"a": c // 8, "b": c // 2, "c": c, "d": rng.integers(5, size=150)})
    table = table.assign(x=rng.normal(3, 1, 150), t=rng.normal(size=24)[c])
    formula = "y ~ x * t + (x | a) + (1 | b) + (x | c) + (t | d)"
    return formula_engine(table.assign(y=rng.normal(table["x"] + table["t"])), formula=formula)


def test_elimination_is_the_dense_algebra():
    engine = tangled()
    data, nodes = engine.data, np.random.default_rng(0).normal(0, 0.7, (3, len(engine.coordinates)))
    values = engine.scales.at(nodes)
    rows, targets = engine.prior_rows
    prior, x = np.linalg.inv(rows.T @ rows), data.fixed_matrix()
    plain = []
    for k in range(len(nodes)):
        state = {name: own[[k]] for name, own in values.published.items()}
        covariance = x @ prior @ x.T + state["sigma"] ** 2 * np.eye(data.row_count)
        for at, root in enumerate(engine.scales.published_roots(state)):
            z, index = data.varying_matrix(at) @ root[0], data.factors[at].index
            covariance += z @ z.T * (index[:, None] == index)
        plain.append(
            stats.multivariate_normal.logpdf(data.outcome, x @ prior @ rows.T @ targets, covariance)
        )
    assert np.ptp(engine.log_density(nodes) - values.log_prior - plain) < 1e-7


def test_closed_forms_are_the_moments_of_joint_draws():
    engine, count, rng = tangled(), 20_000, np.random.default_rng(1)
    node = np.zeros((1, len(engine.coordinates)))
    state = engine.weighted_draws(node, count, rng).state
    for at, panel in enumerate(engine.panels):
        draws = np.hstack(
            list(panel.draw_units(state, np.arange(panel.data.group_count), rng).values())
        )
        given = given_nodes(engine, node, [at], False)
        standard = (draws - given.mean) / given.sd
        assert np.abs(standard.mean(axis=0)).max() < 4.5 / count**0.5
        assert np.abs(standard.std(axis=0) - 1).max() < 4.5 / (2 * count) ** 0.5


def summaries(table, parameter):
    return table.loc[table["parameter"] == parameter, SUMMARY_COLUMNS].to_numpy()


def test_a_formula_and_its_keys_have_one_posterior():
    table = table_of("sleepstudy, logged")
    priors = {"tau": "student_t(3, 0, 30)", "sigma": "normal(0, 50)", "rho": "lkj(2)"}
    by_keys = formula_engine(
        table, model="regression", group="Subject", outcome="Reaction", varying="Days",
        center=False, priors=priors | {"mu": "normal(0, 300)"},
    )  # fmt: skip
    by_formula = formula_engine(
        table,
        formula="Reaction ~ Days + (Days | Subject)",
        priors=priors | {"coef": "normal(0, 300)"},
    )
    old, new = solve(by_keys, 1), solve(by_formula, 1)
    same = {"mu[Days]": "coef[Days]", "mu[intercept]": "coef[intercept]", "sigma": "sigma"}
    same |= {"tau[Days]": "tau[Days|Subject]", "rho[intercept,Days]": "rho[intercept,Days|Subject]"}
    pairs = [
        (summaries(old.tables.population, a), summaries(new.tables.population, b))
        for a, b in same.items()
    ]
    pairs.append(tuple(summaries(own.tables.groups, "slope[Days]") for own in (old, new)))
    error = np.hypot(old.accuracy.error, new.accuracy.error)
    for first, second in pairs:
        assert (np.abs(first - second)[:, :2] / first[:, [1]]).max() < 4 * error


def test_default_priors_ignore_units_origin_and_reference():
    table, formula = table_of("BodyWeight"), "weight ~ Time * factor(Diet) + (Time | Rat)"
    moved = table.assign(Time=table["Time"] / 7 + 2000, weight=table["weight"] * 1000 - 5e4)
    first = solve(formula_engine(table, formula=formula), 1)
    second = solve(formula_engine(moved, formula=formula, reference={"Diet": 3}), 1)
    error = np.hypot(first.accuracy.error, second.accuracy.error)
    for name, back in (("theta", lambda v: (v + 5e4) / 1000), ("slope[Time]", lambda v: v / 7000)):
        a, b = (summaries(own.tables.groups, name) for own in (first, second))
        assert (np.abs(a[:, 0] - back(b[:, 0])) / a[:, 1]).max() < 4 * error


def test_the_sds_of_many_levels_have_their_moments():
    assert (
        fitted("BodyWeight")
        .record.solution.tables.population[["mean", "sd"]]
        .notna()
        .all(axis=None)
    )


def test_cbpp_has_the_maximum_of_25_nodes_and_weights_that_are_its_density():
    engine = formula_engine(table_of("cbpp"), **keys_of("cbpp"))
    data, (points, weights) = engine.data, np.polynomial.hermite_e.hermegauss(60)

    def likelihood(values):
        risks = expit((data.fixed_matrix() @ values[1:])[:, None] + values[0] * points)
        rows = stats.binom.logpmf(data.outcome[:, None], data.size[:, None], risks)
        return logsumexp(np.eye(data.group_count)[data.group].T @ rows, axis=1, b=weights).sum()

    best = optimize.minimize(lambda v: -likelihood(v), [1, 0, 0, 0, 0])
    assert best.x == pytest.approx([0.6475, -1.3992, -0.9914, -1.1278, -1.5795], abs=2e-4)
    # The posterior by plain importance sampling on that likelihood.
    law, (rows, targets) = (
        stats.multivariate_t(best.x, 1.3 * best.hess_inv, df=5, seed=0),
        engine.prior_rows,
    )
    draws = law.rvs(4000)
    draws = draws[draws[:, 0] > 0]
    logs = (
        np.array(list(map(likelihood, draws))) + stats.t.logpdf(draws[:, 0], 3) - law.logpdf(draws)
    )
    logs -= ((draws[:, 1:] @ rows.T - targets) ** 2).sum(axis=1) / 2
    shares, solution = np.exp(logs - logsumexp(logs)), fitted("cbpp").record.solution
    found = solution.tables.population.iloc[[4, 0, 1, 2, 3]]
    error = np.hypot(np.linalg.norm(shares), solution.accuracy.error)
    assert (np.abs(shares @ draws - found["mean"]) / found["sd"]).max() < 4 * error


@pytest.mark.parametrize("name", SMALL)
def test_public_data_verify_at_the_first_attempt(name):
    record = fitted(name).record
    assert record.verdict.passed and not record.sample.statistics["diverging"].any()
    assert not [note for note in record.sample.notes if "second time" in note]


def test_stan_samples_a_large_crossed_factor():
    rng = np.random.default_rng(2)
    person, item, x = rng.integers(60, size=500), rng.integers(25, size=500), rng.normal(size=500)
    of_item = rng.normal(0, [1, 0.5], (25, 2))[item]
    y = rng.normal(rng.normal(0, 2, 60)[person] + of_item[:, 0] + (1 + of_item[:, 1]) * x, 0.5)
    table = pd.DataFrame({"class": person // 6, "person": person, "item": item, "x": x, "y": y})
    found = fit(formula_engine(table, formula="y ~ x + (1 | class/person) + (x | item)"), draws=500)
    assert found.verdict.reasons == []
    rows = found.solution.tables.population.set_index("parameter")
    truth = pd.Series({"coef[x]": 1, "tau[x|item]": 0.5, "tau[intercept|item]": 1, "sigma": 0.5})
    assert ((rows["mean"] - truth) / rows["sd"]).abs().max() < 3


@SLOW
def test_chains_do_not_stick_at_a_huge_dispersion():
    found = fit(formula_engine(table_of("epil"), **keys_of("epil")))
    assert found.verdict.reasons == []
    # Seizures follow the baseline count nearly in proportion.
    assert summaries(found.solution.tables.population, "coef[lbase]")[0, 0] == pytest.approx(
        0.9, abs=0.1
    )


def test_the_quantiles_of_a_share_are_those_of_a_dense_grid():
    rng = np.random.default_rng(0)
    site, se = rng.integers(16, size=160), rng.uniform(0.3, 0.8, 160)
    y = rng.normal(rng.normal(0, 0.6, 16)[site], se)
    table = pd.DataFrame({"region": site // 4, "site": site, "se": se, "y": y})
    engine = formula_engine(table, formula="y ~ (1 | region/site)", se="se")
    solution = solve(engine, 1)
    nodes = solution.mode + stats.qmc.Sobol(2, rng=rng).random(2**17) * [16, 6] + [-11, -3]
    weights = softmax(engine.log_density(nodes))
    for name, shares in engine.standard.shares(engine.scales.at(nodes).published).items():
        areas = weights @ (shares[:, None] < summaries(solution.tables.population, name)[0, 2:])
        assert np.abs(areas - PROBABILITIES).max() < 4 * solution.accuracy.cdf_error


def test_a_slope_with_no_shared_term_is_0_overall_and_has_a_report(tmp_path):
    table = table_of("sleepstudy, logged").eval("y = Reaction - 300")
    found = partialpool.fit(
        table, formula="y ~ 0 + (Days | Subject)", cores=1, sampler={"draws": 1000}
    )
    assert not summaries(found.population, "overall[Days|Subject]").any()
    assert summaries(found.groups, "slope[Days]") == pytest.approx(
        summaries(found.groups, "effect[Days]")
    )
    assert "Verified" in found.report(tmp_path / "report.html").read_text("utf-8")


# In 120 an sd has a peak, and a few per cent of its mass near 0. In 217 a factor has two levels, so
# the proposal reaches sds at which rounding is all that is left of the density.
@pytest.mark.parametrize("number", [120, 217])
def test_the_proposal_covers_both_tails_of_an_sd(number):
    table, keys = random_formula(number)
    accuracy = solve(formula_engine(table, **keys), 1).accuracy
    assert accuracy.effective_share > 0.3 and accuracy.edge_mass < 0.003


def test_the_audit_refuses_a_wrong_share_of_the_variance(monkeypatch):
    record = fitted("Pastes").record
    monkeypatch.setattr(type(record.engine), "residual_variance", lambda _, state: state["sigma"])
    assert not audit_formula(record.engine, record.solution).passed


@pytest.mark.parametrize("number", [417, 2117])
def test_the_audit_follows_correlated_slopes_far_from_their_predictors_origin(number):
    """A published correlation comes within 1e-9 of -1, or within 1e-12."""
    table, keys = random_formula(number)
    engine = formula_engine(table, **keys)
    solution, right = solve(engine, 1), engine.log_root_determinants
    assert audit_formula(engine, solution).passed
    engine.log_root_determinants = lambda values: 1.01 * right(values)
    assert not audit_formula(engine, solution).passed


def test_cut_points_may_lie_far_from_0():
    """With years as a predictor they are in the thousands, and the probabilities are the same."""
    outcome, linear, cuts = np.arange(3.0), np.array([[0.3, -1, 2]]), np.array([[-1.0, 1.5]])
    below = np.array([0, *expit(cuts[0] - linear[0, 1:])])
    wanted = np.log(np.array([*expit(cuts[0] - linear[0, :2]), 1]) - below)
    for origin in (0, 5000, -5000):
        bound = Ordinal(cuts + origin, ("a", "b", "c"))
        assert np.allclose(bound.log_density(outcome, linear + origin, np.ones(3)), wanted)
        assert np.allclose(bound.log_likelihood(outcome, np.ones(3), linear + origin), wanted)


def test_the_proposal_covers_one_sd_that_takes_anothers_place():
    table, keys = random_formula(1008, FAMILIES)  # few levels, nested, with sds near 0
    accuracy = solve(formula_engine(table, **keys), 1).accuracy
    assert accuracy.effective_share > 0.4 and accuracy.edge_mass < 0.002


@pytest.mark.parametrize("name", ["sleepstudy, logged", "wine"])
def test_the_audit_has_its_own_mean_outcomes(name, monkeypatch):
    record = fitted(name).record
    likelihood = type(record.engine.model.likelihood)
    right = likelihood.expectations
    monkeypatch.setattr(likelihood, "expectations", lambda own, linear: right(own, linear + 0.05))
    assert not audit_formula(record.engine, record.solution).passed


def test_a_lognormal_mean_counts_a_known_sd_like_an_estimated_one():
    table = table_of("sleepstudy, logged")
    engine = formula_engine(table, formula="log(Reaction) ~ (1 | Subject)", known_sd=0.5)
    solution = solve(engine, 1)
    medians = solution.tables.population.set_index("parameter")["q50"]
    wanted = np.exp(medians["coef[intercept]"] + 0.5**2 / 2)
    assert medians["overall"] == pytest.approx(wanted, rel=1e-6)
    assert audit_formula(engine, solution).passed


@SLOW
def test_mean_outcomes_hold_over_a_wide_inner_factor():
    """Mothers' log odds have an sd of 2.4, and a community's rate is averaged over them."""
    engine = formula_engine(table_of("guImmun"), **keys_of("guImmun"))
    check = audit_formula(engine, solve(engine, 1, 0.04))
    assert check.value < check.limit / 10


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.system
def test_mean_outcomes_hold_with_slopes_and_a_wide_inner_factor(family):
    rng = np.random.default_rng(4)
    inner = np.arange(1200) // 2
    site, x = inner // 15, rng.normal(size=1200)
    trait, own = rng.normal(size=40)[site], rng.normal(0, 0.6, (2, 40))[:, site]
    linear = trait + own[0] + (0.5 + own[1]) * x + rng.normal(0, 2, 600)[inner]
    y = rng.binomial(1, expit(linear)) if family == "binomial" else rng.poisson(np.exp(linear / 2))
    table = pd.DataFrame({"site": site, "inner": inner, "x": x, "trait": trait, "y": y})
    formula = "y ~ x + trait + (x | site) + (1 | inner)"
    engine = formula_engine(table, formula=formula, family=family, dispersion=False)
    check = audit_formula(engine, solve(engine, 1, 0.04))
    assert check.value < check.limit / 3
