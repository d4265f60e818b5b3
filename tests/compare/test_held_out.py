from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

from partialpool.compare import predictive
from partialpool.compare.held_out import leave_one_group_out
from partialpool.model.design import Cases, Predictor
from partialpool.model.draws import coefficient_names, stacked


def held_out(fitted):
    return leave_one_group_out(*fitted, 1)


def refit(engine, group, fit):
    """The other groups alone, under the same priors."""
    data = engine.data
    rest = data.take(np.flatnonzero(data.group != group)).without_empty_levels()
    return fit(rest, engine.model, priors={name: str(p) for name, p in engine.priors.items()})


@pytest.mark.parametrize("group", [0, 66, 70])
def test_rats_equal_a_refit(rats, fit, group):
    engine, solution = refit(rats[0], group, fit)
    at = engine.hyperparameters(solution.rule.nodes)
    counts = np.arange(rats[0].successes[group] + 1)
    kept = at["concentration"].mean[:, 0] < 1e9  # SciPy loses its digits past this
    shapes = at["alpha"].mean[kept], at["beta"].mean[kept]
    masses = solution.rule.weights[kept] @ stats.betabinom.pmf(
        counts, rats[0].trials[group], *shapes
    )
    found = held_out(rats).groups.iloc[group]
    assert found.log_score == pytest.approx(np.log(masses[-1]), abs=1e-5)
    assert found.p_below == pytest.approx(masses.sum() - masses[-1] / 2, abs=1e-6)


def by_hand(y, se, group):
    """A school's predictive density and lower tail under flat priors, on a fine grid."""
    others, variances = np.delete(y, group), np.delete(se, group) ** 2

    def integrand(log_tau):
        weights = 1 / (variances + np.exp(2 * log_tau))
        mean = weights @ others / weights.sum()
        fall = (np.log(weights).sum() - np.log(weights.sum()) - weights @ (others - mean) ** 2) / 2
        sd = np.sqrt(se[group] ** 2 + np.exp(2 * log_tau) + 1 / weights.sum())
        z = (y[group] - mean) / sd
        return (
            log_tau + fall + np.array([0, stats.norm.logpdf(z) - np.log(sd), stats.norm.logcdf(z)])
        )

    total, score, below = logsumexp([integrand(x) for x in np.arange(-16, 25, 0.1)], axis=0)
    return score - total, np.exp(below - total)


@pytest.mark.parametrize(("count", "first"), [(8, 28), (4, 28), (8, 3000), (8, 1e9)])
def test_schools_equal_the_textbook_integral(schools, rows, fit, count, first):
    data = schools[0].data
    y, se = np.append(first, data.outcome[1:count]), data.se[:count]
    found = held_out(fit(rows(range(count), y, se=se), schools[0].model)).groups
    for group in (0, 2):
        score, below = by_hand(y, se, group)
        assert found.log_score[group] == pytest.approx(score, abs=1e-3)
        assert found.p_below[group] == pytest.approx(below, abs=1e-4)
    assert found.outlying.tolist() == [first > 1000] + [False] * (count - 1)


def log_likelihood(engine, state, effects, rows):
    """Of one group's rows, for each draw of its effects."""
    adjustment = stacked(state, coefficient_names(rows)) @ rows.covariate_matrix().T
    first = effects[engine.model.estimands[0].name][:, -1:]
    if engine.model.groups.population == "beta":
        return stats.binom.logpmf(rows.outcome, rows.size, first).sum(axis=1)
    if engine.model.family == "poisson":
        return stats.poisson.logpmf(rows.outcome, first * rows.size * np.exp(adjustment)).sum(
            axis=1
        )
    if engine.model.family == "binomial":
        risk = expit(state["mu"][:, None] + first + adjustment)
        return stats.binom.logpmf(rows.outcome, rows.size, risk).sum(axis=1)
    mean = first + adjustment
    if rows.varying is not None:
        mean = mean + effects[engine.model.estimands[1].name] * rows.varying.centred
    sd = engine.model.known_sd or state["sigma"][:, None]
    return stats.norm.logpdf(rows.outcome, mean, sd).sum(axis=1)


def test_every_engine_equals_simulation_from_a_refit(every_engine, fit):
    engine, group, rng = every_engine[0], 1, np.random.default_rng(1)
    rest, solution = refit(engine, group, fit)
    rows = engine.data.take(np.flatnonzero(engine.data.group == group))
    parents = [] if rows.parent is None else [rows.parent[[group]]]
    rows = rows.without_empty_levels()
    state = rest.draw_state(solution.draws, rng)
    effects = rest.draw_cases(state, Cases(rows, (*parents, np.array([-1]))), rng)
    found = held_out(every_engine).groups.iloc[group]

    likelihoods = np.exp(log_likelihood(engine, state, effects, rows))
    assert abs(np.exp(found.log_score) - likelihoods.mean()) < 4 * stats.sem(likelihoods)
    weights = np.ones(rows.row_count)
    if found.parameter.startswith("slope"):
        weights = rows.varying.values - rows.varying.values.mean()
    replicates = rest.draw_outcomes(state, effects, rows, rng) @ weights
    lower = (1 + np.sign(rows.outcome @ weights - replicates)) / 2
    assert abs(found.p_below - lower.mean()) < 4 * stats.sem(lower)


@pytest.mark.parametrize("name", ["lines", "poisson", "nested_binomial", "logistic"])
def test_the_three_routes_agree(simulated, name):
    small, whole, refitted = (
        predictive.Scorer(*simulated(name), np.random.default_rng(1)) for _ in range(3)
    )
    groups = np.arange(4)
    with np.errstate(all="ignore"):
        accepted = np.setdiff1d(groups, small.by_small_rules(groups, [(5, 5), (5, 7)]))
        assert not len(whole.by_whole_rule(accepted))
        assert refitted.by_refit(accepted[0])
    for scorer, chosen, gap in [(small, accepted, 0.01), (refitted, accepted[0], 0.002)]:
        assert scorer.log_score[chosen] == pytest.approx(whole.log_score[chosen], abs=gap)
        assert scorer.below[chosen] == pytest.approx(whole.below[chosen], abs=gap)


@pytest.mark.parametrize("name", ["binomial", "normal", "poisson", "nested_poisson"])
def test_a_planted_outlier_is_named(simulated, fit, name):
    engine, solution = simulated(name)
    assert held_out((engine, solution)).outliers.empty
    data = engine.data
    raised = data.size - 1 if name == "binomial" else data.outcome * 10 + 30
    planted = replace(data, outcome=np.where(data.group == 4, raised, data.outcome))
    outliers = held_out(fit(planted, engine.model)).outliers
    assert outliers.group.tolist() == [data.labels[4]]
    assert outliers.p_below.iloc[0] > 0.999


def test_an_outlying_slope_is_named_as_such(simulated, fit):
    data = simulated("lines")[0].data
    x = data.varying.values
    tilt = np.where(data.group == 4, 25 * (x - x[data.group == 4].mean()), 0)
    tilted = replace(data, outcome=data.outcome + tilt)
    outliers = held_out(fit(tilted, "regression", correlated=False)).outliers
    assert outliers[["unit", "parameter"]].to_numpy().tolist() == [[4, "slope[x]"]]


def test_scores_are_empty_where_the_rest_is_improper(schools, rats, rows, fit):
    three = held_out(fit(rows(range(3), [28, 8, -3], se=np.full(3, 10.0)), schools[0].model))
    assert three.groups.log_score.isna().all()
    assert (three.scored, three.favours) == (0, None)
    assert "3 of 3" in three.notes[0]

    one_mixed = held_out(
        fit(rows(range(5), [0, 0, 4, 9, 0], [9, 9, 9, 9, 0]), rats[0].model)
    ).groups
    assert one_mixed.log_score.isna().tolist() == [False, False, True, False, True]
    assert one_mixed.route[[2, 4]].tolist() == ["improper", "no data"]

    only_first_differs = (Predictor("kind", np.array([0.0, 1, 1, 1, 1, 1, 1, 1]), level="b"),)
    data = replace(schools[0].data, covariates=only_first_differs)
    found = held_out(fit(data, "normal", priors={"mu": "flat", "coef": "flat"})).groups
    assert found.log_score.isna().tolist() == [True] + [False] * 7


def test_complete_pooling_of_counts_is_near_the_conjugate_answer(rats):
    y, n = rats[0].successes, rats[0].trials
    exact = stats.betabinom.logpmf(y, n, 1 + y.sum() - y, 1 + (n - y).sum() - (n - y))
    found = held_out(rats)
    assert found.groups.log_score_complete.to_numpy() == pytest.approx(exact, abs=0.01)
    differences = found.groups.log_score - exact
    assert found.difference == pytest.approx(differences.sum(), abs=0.05)
    assert found.difference_se == pytest.approx(71 * stats.sem(differences), rel=0.01)
    assert found.favours == "hierarchical"


def test_complete_pooling_of_measurements_is_students_t(simulated, fit):
    data = simulated("normal")[0].data
    priors = {"mu": "flat", "coef": "flat", "sigma": "power(-1)"}
    found = held_out(fit(data, "normal", priors=priors)).groups.log_score_complete
    design, held = (
        np.column_stack([np.ones(data.row_count), data.covariate_matrix()]),
        data.group == 3,
    )
    fitted, squares = np.linalg.lstsq(design[~held], data.outcome[~held])[:2]
    leverage = design[held] @ np.linalg.solve(design[~held].T @ design[~held], design[held].T)
    expected = stats.multivariate_t(
        design[held] @ fitted, squares / 26 * (np.eye(4) + leverage), 26
    )
    assert found[3] == pytest.approx(expected.logpdf(data.outcome[held]), abs=1e-4)


def test_many_groups_get_even_tail_areas_with_no_refit(rows, fit):
    rng = np.random.default_rng(1)
    se = rng.uniform(0.5, 2, 5000)
    found = held_out(fit(rows(range(5000), rng.normal(0, np.hypot(1, se)), se=se), "normal")).groups
    assert set(found.route) == {"reweighted"}
    assert stats.kstest(found.p_below, "uniform").pvalue > 0.001


def test_a_group_that_dwarfs_the_others(rows, fit):
    priors = {"rate": "beta(1, 1)", "concentration": "lognormal(9, 2.5)"}
    data = rows(range(3), [3, 4, 300_000], [10, 12, 1e6])
    found = held_out(fit(data, "binomial", priors=priors)).groups.iloc[2]
    rng = np.random.default_rng(1)
    rate, concentration = rng.uniform(size=100_000), rng.lognormal(9, 2.5, 100_000)
    theta = rng.beta(rate * concentration, (1 - rate) * concentration, (3, 100_000))
    weights = stats.binom.pmf(3, 10, theta[0]) * stats.binom.pmf(4, 12, theta[1])
    lower = rng.binomial(10**6, theta[2]) < 300_000
    expected = np.average(lower, weights=weights)
    se = np.linalg.norm(weights * (lower - expected)) / weights.sum()
    assert found.route == "refitted"
    assert abs(found.p_below - expected) < 4 * se
