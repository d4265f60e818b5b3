"""Faults in what Stan and the analytic route share, which their agreement cannot show."""

import ast
import inspect
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from partialpool.data import coding, measures, outcomes, predictors, two_arms
from partialpool.data.labels import Labels
from partialpool.engines.analytic.solution import solve
from partialpool.engines.gaussian import core, projection
from partialpool.integrate import condensing, effect_integral
from partialpool.model.priors import density
from partialpool.verify import audit as package
from partialpool.verify.audit import joint
from partialpool.verify.audit.identity import audit
from tests.support import every_model
from tests.support.fitting import engine_of, fit
from tests.support.real_data import engine_from, real_engine


@pytest.fixture
def plant(monkeypatch):
    """Change the text of a function, in place, so that every importer gets the faulty one."""

    def change(function, right, wrong):
        source = textwrap.dedent(inspect.getsource(function))
        assert right in source
        # Within a class, `super()` has its cell to find.
        wrapped = f"def outer(__class__):\n{textwrap.indent(source.replace(right, wrong), ' ')}"
        found = {}
        exec(f"{wrapped}\n return {function.__name__}", dict(function.__globals__), found)
        monkeypatch.setattr(function, "__code__", found["outer"](None).__code__)

    return change


def schools():
    table = pd.read_csv(Path(__file__).parents[2] / "data" / "eight_schools.csv")
    priors = {"mu": "normal(0, 5)"}
    return engine_from(
        table, model="normal", group="school", outcome="effect", se="se", priors=priors
    )


def sleepstudy():
    return real_engine("sleepstudy")


@pytest.mark.parametrize(
    ("build", "function", "right", "wrong"),
    [
        (schools, core.row_precisions, "se**-2", "se**-1"),
        (schools, density.location_moments, "sd**-1, sd**-1", "sd**-1, sd**0"),
        (sleepstudy, projection.project, "+= shifts[-1]", "+= 1.05 * shifts[-1]"),
        (sleepstudy, core.LinearGaussian._merge_designs, "row_count - ", "row_count + "),
    ],
    ids=["precisions", "prior", "shift", "within rows"],
)
def test_a_fault_that_both_routes_share_is_refused(plant, build, function, right, wrong):
    right_answer = solve(build(), 1).tables.population
    plant(function, right, wrong)
    found = fit(build())
    moved = (found.solution.tables.population["q50"] - right_answer["q50"]) / right_answer["sd"]
    assert moved.abs().max() > 0.1
    assert [check.name for check in found.verdict.checks if not check.passed] == ["audit_of_rows"]


def audited(name):
    table, keys = every_model.ANALYSES[name](np.random.default_rng(1))
    engine = engine_from(table, **keys)
    return audit(engine, solve(engine, 1, 0.01))


@pytest.mark.parametrize("name", every_model.ANALYSES)
def test_every_model_is_that_of_its_rows(name):
    assert audited(name).value < 1e-3


@pytest.mark.parametrize(
    ("name", "function", "right", "wrong"),
    [
        ("estimates", outcomes.standard_errors, "np.sqrt(", "np.abs("),
        ("logistic", outcomes.offsets, "np.log1p(-risk)", "np.log1p(risk)"),
        ("regression", predictors.numeric_predictor, "else 0.0", "else 1.0"),
        ("normal", predictors.covariates, "places == place", "places != place"),
        ("binomial", coding._summed, "data.outcome, count", "data.outcome[::-1], count"),
        ("binomial", condensing._skeleton, "weights[kept] + handed_on", "weights[kept]"),
        ("two means", measures.from_means, "(2 * n.sum", "(n.sum"),
        ("normal", core._default_priors, "(3, 0, s)", "(3, 0, s / 9)"),
        ("logistic", effect_integral._weigh, "total * sd", "total * sd**0.9"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_coding_sums_priors_and_inner_integrals_are_audited(plant, name, function, right, wrong):
    plant(function, right, wrong)
    assert not audited(name).passed


def test_rows_left_out_without_cause_are_noticed(monkeypatch):
    monkeypatch.setattr(Labels, "missing", property(lambda labels: labels.codes < 1))
    check = audited("regression")
    assert not check.passed and "lack no value" in check.detail


def test_swapped_arms_are_noticed(monkeypatch):
    for module in (coding, two_arms):
        monkeypatch.setattr(module, "find_label", lambda label, texts, _: 1 - texts.index(label))
    assert not audited("two means").passed


def test_sampled_quantiles_in_a_long_tail_hardly_depend_on_the_seed():
    table, keys = every_model.ANALYSES["poisson"](np.random.default_rng(1))
    engine = engine_from(table, **keys)
    first, second = (solve(engine, seed).tables.population for seed in (1, 2))
    sds = (first["q75"] - first["q25"]) / 1.35
    assert ((first["q97.5"] - second["q97.5"]).abs() / sds).max() < 0.1


def test_counting_equal_rows_changes_nothing(monkeypatch):
    monkeypatch.setattr(joint, "_COUNT_ABOVE", 0)
    assert audited("binomial").value < 1e-3


def test_rounding_is_allowed_for_and_is_not_taken_for_a_fault():
    rng, group = np.random.default_rng(1), np.arange(3000) % 30
    outcome = 1e11 + 0.03 * (rng.normal(size=30)[group] + rng.normal(size=3000))
    engine = engine_of("normal", outcome, group=group)
    check = audit(engine, solve(engine, 1))
    assert 0.01 < check.value < check.limit < 1


def test_the_audit_imports_nothing_of_the_engines():
    imported = {
        node.module
        for path in Path(package.__file__).parent.glob("*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ImportFrom)
    }
    assert "partialpool.model.description" in imported
    assert not {name for name in imported if name.split(".")[1:2] in (["engines"], ["data"])}
