"""Reading rows for a formula, with the audit as a second reader of the same rows."""

import re

import numpy as np
import pandas as pd
import pytest

from partialpool.data import read_datasets
from partialpool.engines.analytic.solution import solve
from partialpool.errors import UserError
from partialpool.verify.audit.formulas.identity import audit_formula
from tests.support.formulas import formula_analysis, formula_design, formula_engine

BINOMIAL, POISSON, ORDINAL = ({"family": name} for name in ("binomial", "poisson", "ordinal"))
RATINGS = ["never", False, "maybe", True]  # as YAML reads [never, no, maybe, yes]
LIMITS = {"measure": "log_hazard_ratio", "ci_lower": "low", "ci_upper": "high"}


def _table():
    rng, row = np.random.default_rng(1), np.arange(48)
    x, level = rng.normal(size=48), rng.normal(size=8)[row // 6]
    y, n, se = (
        level + x + rng.normal(size=48),
        rng.choice([5, 8, 12], 48),
        rng.uniform(0.2, 0.5, 48),
    )
    hits = rng.binomial(n, 1 / (1 + np.exp(-level)))
    return pd.DataFrame(
        {
            **{"y": y, "x": x, "x, a|b]": x, "n": n, "se": se, "hits": hits, "misses": n - hits},
            **{"ratio": np.exp(y), "low": np.exp(y - 2 * se), "high": np.exp(y + 2 * se)},
            **{"g": row // 6, "region": row // 24, "id": row, "year": 2011 + row % 6},
            "f": np.array(["b", "a", "c"])[row % 3],
            "flag": row % 5 < 2,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * (row % 6), "D"),
            "rating": np.array(["no", "maybe", "yes"])[np.digitize(y, [-0.5, 0.5])],
        }
    )


TABLE = _table()


def with_cells(**cells):
    """By column: a row, and the text to put there."""
    table = TABLE.astype(dict.fromkeys(cells, str))
    for name, (row, text) in cells.items():
        table.loc[row, name] = text
    return table


GAPS = with_cells(y=(1, ""), year=(2, "NA"), f=(3, "NA"), misses=(4, ""), rating=(5, "NA"))


@pytest.mark.parametrize(
    ("keys", "parameter"),
    [
        ({"formula": "Y ~ `x, a|b]` + (`x, a|b]` | G)"}, "rho[intercept,x, a|b]|G]"),
        ({"formula": "y ~ flag * day + (1 | g)"}, "coef[flag=true:day]"),
        ({"formula": "scale(y) ~ year + f + (1 | year) + (1 | f:g)"}, "tau[intercept|year]"),
        ({"formula": "y ~ factor(n) + (n | g)", "reference": {"n": 8}}, "tau[n|g]"),
        ({"formula": "y ~ (1 | g) + (0 + flag || g)"}, "tau[flag=false|g]"),
        ({"formula": "log(ratio) ~ offset(x) + (1 | g)", "where": {"f": "a"}}, "sigma"),
        ({"formula": "ratio ~ (1 | g/id)", **LIMITS}, "tau[intercept|g:id]"),
        ({"formula": "cbind(hits, misses) ~ x + (1 | g)", **BINOMIAL}, "coef[x]"),
        (
            {"formula": "hits ~ n + (1 | g)", "trials": "n", "categorical": "n", **BINOMIAL},
            "coef[n=12]",
        ),
        (
            {"formula": "hits ~ offset(se) + offset(log(n/9)) + (1 | g)", **POISSON},
            "coef[intercept]",
        ),
        ({"formula": "rating ~ (1 | g)", "categories": RATINGS, **ORDINAL}, "cut[3]"),
        ({"model": "normal", "outcome": "y", "group": ["region", "g"]}, "tau[intercept|region:g]"),
        ({"model": "regression", "outcome": "y", "group": "g", "varying": ["x", "n"]}, "mu[n]"),
        ({"model": "logistic", "successes": "flag", "group": "g", "varying": "x"}, "tau[x]"),
        ({"model": "normal", "outcome": "y", "se": "se", "group": "g"}, "sigma"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_audit_reads_the_rows_alike(keys, parameter):
    engine = formula_engine(GAPS, **keys)
    assert parameter in engine.priors
    check = audit_formula(engine, solve(engine, 1, 0.02))
    assert check.passed, check.detail


def test_a_value_is_missing_if_it_is_in_either_of_its_roles():
    data = formula_design(GAPS, formula="x ~ year + f + (1 | year) + (1 | f:g)")
    assert data.outcome.tolist() == TABLE["x"].drop([2, 3]).tolist()


def test_a_computed_outcome_is_of_each_fits_own_rows():
    reading = formula_analysis(formula="scale(y) ~ (1 | g)", by="flag").reading()
    for data in read_datasets(reading, GAPS).values():
        assert (data.outcome.mean(), data.outcome.std(ddof=1)) == pytest.approx((0, 1))


def test_a_bad_cell_stops_only_its_own_fit():
    reading = formula_analysis(formula="sqrt(ratio) ~ (1 | g)", by="flag").reading()
    fits = read_datasets(reading, with_cells(ratio=(0, "high")))
    assert "row 1, column 'ratio'" in str(fits["true",])
    assert fits["false",].row_count == (~TABLE["flag"]).sum()


@pytest.mark.parametrize(
    ("failures", "trials"), [("misses", TABLE["n"]), ("n - hits", TABLE["n"]), ("12 - hits", 12)]
)
def test_cbind(failures, trials):
    data = formula_design(TABLE, formula=f"cbind(hits, {failures}) ~ (1 | g)", **BINOMIAL)
    assert (data.outcome == TABLE["hits"]).all()
    assert (data.size == trials).all()


def test_a_logged_offset_is_the_exposure():
    data = formula_design(TABLE, formula="hits ~ offset(x) + offset(log(n)) + (1 | g)", **POISSON)
    assert (data.size.tolist(), data.offset.tolist()) == (list(TABLE["n"]), list(TABLE["x"]))


def test_categories_keep_their_order_and_the_files_spelling():
    data = formula_design(TABLE, formula="rating ~ (1 | g)", categories=RATINGS, **ORDINAL)
    assert data.categories == ("never", "no", "maybe", "yes")
    assert [data.categories[int(at)] for at in data.outcome] == list(TABLE["rating"])


def test_a_total_row_is_found_in_cbind():
    table = TABLE.groupby("g", as_index=False)[["hits", "misses"]].sum()
    table.loc[8] = [8, table["hits"].sum(), table["misses"].sum()]
    keys = {"formula": "cbind(hits, misses) ~ (1 | g)", **BINOMIAL}
    with pytest.raises(UserError, match="looks like a total"):
        formula_design(table, **keys)
    assert formula_design(table, **keys, total_row="drop").size.sum() == TABLE["n"].sum()


@pytest.mark.parametrize(
    ("formula", "keys", "words"),
    [
        ("y ~ yaer + (1 | g)", {}, "no column 'yaer'. Did you mean 'year'?"),
        ("y ~ log(n - 5) + (1 | g)", {}, "column 'n': 5 leaves log(n - 5) with no finite value"),
        ("sqrt(x) ~ (1 | g)", {}, "row 4, column 'x'"),
        ("log(x) ~ (1 | g)", {}, "not above 0, as a lognormal outcome must be"),
        ("y ~ log(f) + (1 | g)", {}, "cannot hold categories"),
        ("y ~ (1 | region)", {"where": {"region": 0}}, "only one group"),
        ("cbind(hits, 2 - hits) ~ (1 | g)", BINOMIAL, "does not leave a count of failures"),
        ("rating ~ (1 | g)", ORDINAL, "list them from the lowest"),
        ("rating ~ (1 | g)", {**ORDINAL, "categories": ["no", "yes"]}, "'maybe' is not among"),
        ("rating ~ (1 | g)", {**ORDINAL, "categories": ["no", "No"]}, "twice"),
        ("flag ~ (1 | g)", {**BINOMIAL, "dispersion": True}, "cannot show extra variation"),
    ],
)
def test_refusals(formula, keys, words):
    with pytest.raises(UserError, match=re.escape(words)):
        formula_design(TABLE, formula=formula, **keys)


@pytest.mark.parametrize(
    ("keys", "has_spread"),
    [
        ({"model": "normal", "outcome": "y", "group": "g"}, True),
        ({"model": "normal", "outcome": "y", "group": "g", "dispersion": False}, False),
        ({"model": "normal", "outcome": "y", "group": ["g", "id"]}, False),
        ({"formula": "y ~ (1 | g)"}, False),
        ({"formula": "y ~ (1 | g)", "dispersion": True}, True),
    ],
)
def test_the_spread_between_the_estimates_of_one_label(keys, has_spread):
    assert formula_design(TABLE, se="se", **keys).overdispersed == has_spread


def test_arms_given_as_an_inner_level_get_the_formula_to_use():
    data = formula_design(TABLE, model="normal", outcome="y", group=["g", "f"])
    assert "`formula` with f + (f | g)" in data.notes[0]


def counts(rng, groups, items, shape=None):
    """Each group has a slope, and its five rows are of random items."""
    g, x = np.repeat(np.arange(groups), 5), np.tile(np.linspace(-1, 1, 5), groups)
    item, (levels, slopes) = rng.integers(items, size=len(g)), rng.normal(0, 0.5, (2, groups))
    mean = np.exp(2 + levels[g] + slopes[g] * x + rng.normal(0, 0.5, items)[item])
    y = rng.poisson(mean * (rng.gamma(shape, 1 / shape, len(g)) if shape else 1))
    return pd.DataFrame({"y": y, "x": x, "g": g, "item": item})


@pytest.mark.parametrize(("groups", "items", "sets"), [(20, 5, 60), (400, 10, 10)])
def test_auto_dispersion_does_not_mistake_effects_for_extra_variation(groups, items, sets):
    def fires(shape):
        table = counts(rng, groups, items, shape)
        return formula_design(
            table, formula="y ~ x + (x | g) + (1 | item)", **POISSON
        ).overdispersed

    rng, level = np.random.default_rng(1), 0.1
    false_alarms = np.mean([fires(None) for _ in range(sets)])
    assert false_alarms < level + 3 * np.sqrt(level * (1 - level) / sets)
    assert all(fires(3) for _ in range(3))
