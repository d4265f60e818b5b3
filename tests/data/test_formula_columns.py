"""A formula's columns are R's, and a design is refused only if it cannot identify a term."""

import re

import numpy as np
import pandas as pd
import pytest

from partialpool.errors import UserError
from tests.support.formulas import formula_design

ROW = np.arange(60)
TABLE = pd.DataFrame(
    {
        "y": np.sin(ROW * ROW),
        "x": np.sin(ROW),
        "z": ROW * 7 % 11 + 1,
        "k": np.array([2, 10, 5])[ROW // 2 % 3],
        "f": np.array(["b", "a", "c"])[ROW % 3],
        "h": np.array(["lo", "hi"])[ROW // 3 % 2],
        "b": ROW % 5 < 2,
        "g": ROW // 12,
        "site": ROW // 24,
        "arm": np.array(["drug", "placebo"])[ROW // 12 % 2],
        "id": ROW,
    }
)
# From model.matrix in R 4.5.3, less the columns that lme4 2.0.6 drops: the columns' names in our
# spelling, and their products with sqrt(0:59).
FROM_R = {
    "x * f": (
        "intercept; x; f=b; f=c; x:f=b; x:f=c",
        [305.7632, 8.512131, 99.06264, 104.5573, 1.456506, 3.08212],
    ),
    "f:h": (
        "intercept; f=a:h=hi; f=b:h=hi; f=c:h=hi; f=a:h=lo; f=b:h=lo",
        [305.7632, 52.90891, 51.77279, 53.99291, 49.23437, 47.28985],
    ),
    "0 + f + h": ("f=a; f=b; f=c; h=lo", [102.1433, 99.06264, 104.5573, 147.0886]),
    "x - 1 + f": ("x; f=a; f=b; f=c", [8.512131, 102.1433, 99.06264, 104.5573]),
    "h / x": ("intercept; h=lo; h=hi:x; h=lo:x", [305.7632, 147.0886, 51.9643, -43.45217]),
    "f / h": (
        "intercept; f=b; f=c; f=a:h=lo; f=b:h=lo; f=c:h=lo",
        [305.7632, 99.06264, 104.5573, 49.23437, 47.28985, 50.56435],
    ),
    "x:f + f": (
        "intercept; f=b; f=c; x:f=a; x:f=b; x:f=c",
        [305.7632, 99.06264, 104.5573, 3.973505, 1.456506, 3.08212],
    ),
    "(x + h + z)^2 - x:z": (
        "intercept; x; h=lo; z; x:h=lo; h=lo:z",
        [305.7632, 8.512131, 147.0886, 1855.105, -43.45217, 886.0897],
    ),
    "(x + z + h:log(z))^2": (
        "intercept; x; z; x:z; h=hi:log(z); h=lo:log(z); "
        "x:h=hi:log(z); x:h=lo:log(z); z:h=hi:log(z); z:h=lo:log(z)",
        [
            305.7632,
            8.512131,
            1855.105,
            95.18937,
            256.2296,
            234.4734,
            88.76651,
            -64.39304,
            1898.081,
            1727.613,
        ],
    ),
    "(h - 1) * x": ("h=hi; h=lo; x; h=lo:x", [158.6746, 147.0886, 8.512131, -43.45217]),
    "factor(k) + b": ("intercept; k=5; k=10; b=true", [305.7632, 106.9018, 102.3371, 117.4825]),
    "b:x": ("intercept; b=false:x; b=true:x", [305.7632, 12.0361, -3.523972]),
    "poly(z, 3)": (
        "intercept; poly(z, 3)1; poly(z, 3)2; poly(z, 3)3",
        [305.7632, 0.6252471, -0.7423703, 0.5091698],
    ),
    "poly(z, raw = TRUE, 2)": (
        "intercept; poly(z, raw = TRUE, 2)1; poly(z, raw = TRUE, 2)2",
        [305.7632, 1855.105, 14305.13],
    ),
    "bs(z, df = 5)": (
        "intercept; " + "; ".join(f"bs(z, df = 5){k}" for k in range(1, 6)),
        [305.7632, 44.25101, 69.51232, 70.94113, 45.16183, 39.39855],
    ),
    "bs(x, degree = 2):h": (
        "intercept; bs(x, degree = 2)1:h=hi; bs(x, degree = 2)2:h=hi; "
        "bs(x, degree = 2)1:h=lo; bs(x, degree = 2)2:h=lo",
        [305.7632, 39.44566, 85.60101, 36.45235, 33.59384],
    ),
    "scale(z) + scale(x, FALSE)": (
        "intercept; scale(z); scale(x, FALSE)",
        [305.7632, 4.802614, 11.96512],
    ),
    "scale(z, scale = FALSE)": ("intercept; scale(z, scale = FALSE)", [305.7632, 15.42959]),
    "I(-x^2/z * 2) + I(2^-x)": (
        "intercept; I(-x^2/z * 2); I(2^-x)",
        [305.7632, -89.65276, 337.6553],
    ),
    "x * I(z > 4)": (
        "intercept; x; I(z > 4); x:I(z > 4)",
        [305.7632, 8.512131, 196.9197, 7.219386],
    ),
    "sqrt(z) + exp(x) + log10(z)": (
        "intercept; sqrt(z); exp(x); log10(z)",
        [305.7632, 721.2727, 397.1584, 213.1096],
    ),
}


@pytest.mark.parametrize("terms", FROM_R)
def test_the_columns_are_those_of_r(terms):
    data, (names, sums) = formula_design(TABLE, formula=f"y ~ {terms} + (1 | g)"), FROM_R[terms]
    assert [column.name for column in data.coding.fixed] == names.split("; ")
    assert np.sqrt(ROW) @ data.fixed_matrix() == pytest.approx(sums, rel=1e-6)


def test_a_numeric_interaction_does_not_cost_a_category_its_slope():
    data = formula_design(TABLE, formula="y ~ x:z + x:h + (1 | g)")
    assert [column.name for column in data.coding.fixed][2:] == ["x:h=hi", "x:h=lo"]


@pytest.mark.parametrize(
    ("bars", "blocks"),
    [
        ("(x | g)", [["intercept", "x"]]),
        ("(x || g)", [["intercept"], ["x"]]),
        ("(1 | g) + (0 + x + z | g)", [["intercept"], ["x", "z"]]),
        ("(0 + f | g)", [["f=a", "f=b", "f=c"]]),
        ("(1 | g) + (0 + h || g)", [["intercept"], ["h=hi"], ["h=lo"]]),
        ("(0 + arm || g)", [["arm=drug"], ["arm=placebo"]]),
    ],
)
def test_the_effects_that_are_correlated(bars, blocks):
    (columns,) = formula_design(TABLE, formula=f"y ~ {bars}").coding.varying
    found = {}
    for column in columns:
        found.setdefault(column.block, []).append(column.name)
    assert list(found.values()) == blocks


def test_later_rows_are_coded_as_the_data_were():
    data = formula_design(TABLE, formula="y ~ poly(z, 2) + bs(x, df = 5) + scale(k) + (1 | g)")
    assert data.take(ROW[:2]).fixed_matrix() == pytest.approx(data.fixed_matrix()[:2])


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("x + I(2 * x) + (1 | g)", "'I(2 * x)' is collinear with 'x'"),
        ("I(0 * x + 1) + (1 | g)", "is the same in every row"),
        ("factor(g) + (1 | g)", "tau[intercept|g], because the shared coefficients"),
        ("(1 | id)", "tau[intercept|id], because the levels have too few rows"),
        ("(1 | g) + (1 | site:g)", "tau[intercept|site:g], because it cannot be told from"),
        ("(arm | g)", "tau[arm=placebo|g]"),
        ("(0 + arm | g)", "rho[arm=drug,arm=placebo|g], because no level has rows of both"),
        ("(1 | g) + (0 + h | g)", "rho[h=hi,h=lo|g]"),
        ("(x + I(-x) | g)", "'I(-x)' is constant, or collinear"),
        ("factor(id) + (1 | g)", "the residual sd, because the shared coefficients fit every row"),
        ("poly(k, 3) + (1 | g)", "poly(k, 3) needs more distinct values"),
        ("(factor(z) | g)", "11 terms that vary by g, counting each category, and the limit is 8"),
        ("factor(id):f + (1 | g)", "181 coefficients"),
        ("x:I(z > 4) + (1 | g)", "a column for TRUE and one for FALSE"),
    ],
)
def test_what_cannot_be_fitted_is_named(terms, words):
    with pytest.raises(UserError, match=re.escape(words)):
        formula_design(TABLE, formula=f"y ~ {terms}")


@pytest.mark.parametrize(
    "keys",
    [
        {"formula": "y ~ arm * x + (x | site/g)"},
        {"formula": "y ~ factor(g) + (0 + x | g)"},
        {"formula": "y ~ z + (1 | z)"},
        {"formula": "y ~ (1 | g/id)", "se": "z"},
        {"formula": "b ~ (1 | id)", "family": "binomial"},
        {"formula": "y ~ I(z + 2000) + I((z + 2000)^2) + (I(z + 1e6) | g)"},
    ],
)
def test_what_can_be_identified_is_taken(keys):
    assert formula_design(TABLE, **keys).row_count == len(TABLE)


def test_many_terms_at_two_levels_and_one_repeat_among_many_rows_are_identified():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(3000, 8)), columns=list("yabcdefh"))
    table = table.assign(g=np.arange(3000) % 2, id=np.arange(3000).clip(1))
    terms = " + ".join("abcdefh")
    data = formula_design(table, formula=f"y ~ {terms} + ({terms} | g) + (1 | id)")
    assert list(map(len, data.coding.varying)) == [8, 1]
