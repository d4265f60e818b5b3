"""The language of formulas, and the keys that go with one."""

import re

import pytest

from partialpool.errors import UserError
from partialpool.model.formula.syntax import parse_tree, quoted
from partialpool.model.formula.terms import parse_formula
from tests.support.formulas import formula_analysis


@pytest.mark.parametrize(
    ("bars", "factors"),
    [
        ("(1 | a/b/c)", ("a", "a:b", "a:b:c")),
        ("(1 | b) + (1 | a)", ("b", "a")),
        ("(1 | a:b) + (0 + x | b:a)", ("a:b",)),
        ("((1 | factor(a)))", ("a",)),
    ],
)
def test_factors(bars, factors):
    assert parse_formula(f"y ~ {bars}").factors == factors


@pytest.mark.parametrize(
    "name", ["body mass (kg)", "a`b", "a\\b", "2nd", "TRUE", ".", "x|y", "आयु", "e\u0301", "log"]
)
def test_any_name_can_be_written(name):
    assert parse_formula(f"y ~ {quoted(name)} + (1 | g)").predictors == (name,)


def test_names_in_any_script_need_no_backticks():
    assert parse_formula("y ~ आयु + 年齢 + Sepal.Length + (1 | g)").predictors == (
        "आयु",
        "年齢",
        "Sepal.Length",
    )


def test_operators_bind_as_in_r():
    def bracketed(node):
        parts = [bracketed(argument) for argument in node.arguments]
        return f"({node.value.join([''] * (len(parts) == 1) + parts)})" if parts else node.value

    assert bracketed(parse_tree("-a^b**c * d:e - f / g > h")) == "((((-(a^(b^c)))*(d:e))-(f/g))>h)"


def test_an_offset_written_twice_counts_once():
    assert len(parse_formula("y ~ offset(x) + offset(x) + (1 | g)").offsets) == 1


@pytest.mark.parametrize(
    ("formula", "culprit", "words"),
    [
        ("y ~ x + (1 | g", "(1", "never closed"),
        ("y ~ `x + (1 | g)", "`x", "never closed"),
        ("y ~ body mass + (1 | g)", "mass", "`backticks`"),
        ("y ~ x + + * z + (1 | g)", "*", "name is missing"),
        ("y ~ . + (1 | g)", ".", "Name the predictors"),
        ("y ~ x", "~", "Nothing varies"),
        ("y ~ x + 1 | g", "|", "in brackets"),
        ("y ~ x^2 + (1 | g)", "^", "I(x^2)"),
        ("y ~ x * (1 | g)", "|", "with +"),
        ("y ~ x − 1 + (1 | g)", "−", "plain -"),
        ("y ~ sqr(x) + (1 | g)", "sqr", "Did you mean sqrt()?"),
        ("y ~ log(x, 2) + (1 | g)", "2", "one argument"),
        ("y ~ scale(x, 5) + (1 | g)", "5", "TRUE or FALSE"),
        ("y ~ bs(x, 5, 2) + (1 | g)", "2", "degree = ..."),
        ("y ~ relevel(f) + (1 | g)", "relevel", "`reference`"),
        ("y ~ (1 | g) + (x | g)", "| g)$", "varies by g twice"),
        ("y ~ (1 | p | g)", "| g", "one bar"),
        ("y ~ (1 | log(g))", "log", "as it stands"),
        ("y | se(s) ~ (1 | g)", "se", "the key `se`"),
        ("log(y) ~ y + (1 | g)", "y +", "cannot also predict"),
        ("y ~ __import__(os) + (1 | g)", "__", "no function"),
        ("y ~ I(x.sum()) + (1 | g)", "))", "name is missing"),
        ("y ~ I('x') + (1 | g)", "'x", "cannot hold"),
    ],
)
def test_a_mistake_is_pointed_at(formula, culprit, words):
    with pytest.raises(UserError, match=re.escape(words)) as caught:
        parse_formula(formula)
    line, caret = str(caught.value).splitlines()[-2:]
    assert (line + "$")[caret.index("^") :].startswith(culprit)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("(" * 200 + "x" + ")" * 200, "nest at most"),
        (" + ".join(["x"] * 400), "at most 600"),
        (f"I({' + '.join(['x'] * 100)})", "One expression"),
        ("x" * 5000, "4,000 characters"),
        (" * ".join("abcdefhijklmnopq"), "more than 200 terms"),
        (f"({' + '.join('abcdefhijklmnopq')})^9", "more than 200 terms"),
        (" + ".join(f"(1 | {name})" for name in "abcdefhijk"), "10 factors"),
        ("(a * b * c + d | h)", "8 terms that vary by h"),
    ],
    ids=range(8),
)
def test_limits_are_refused_before_any_row_is_read(terms, words):
    with pytest.raises(UserError, match=words):
        formula_analysis(formula=f"y ~ {terms} + (1 | g)")


PLAIN = "y ~ x + (1 | school/class)"


@pytest.mark.parametrize(
    ("formula", "keys", "words"),
    [
        (PLAIN, {"model": "normal"}, "only one of `model` and `formula`"),
        (PLAIN, {"covariates": "z"}, "names the predictors"),
        (PLAIN, {"trials": "n"}, "needs `family: binomial`"),
        (PLAIN, {"group": "shool"}, "Did you mean 'school'?"),
        (PLAIN, {"by": "y"}, "already used in the formula"),
        (PLAIN, {"se": "y"}, "already the formula's outcome"),
        (PLAIN, {"categorical": "z"}, "'z' is no predictor"),
        (PLAIN, {"dispersion": True}, "needs `se`"),
        (PLAIN, {"measure": "log_odds_ratio", "se": "s"}, "Leave it out for estimates"),
        (PLAIN, {"n": "n"}, "`measure: correlation`"),
        (PLAIN, {"family": "ordinal", "categories": ["a", "a"]}, "different ones"),
        (PLAIN, {"priors": {"shape": "flat"}}, "no such parameter"),
        ("y ~ 0 + x + (1 | g)", {"family": "ordinal"}, "cut points"),
        ("y ~ log(x) + (1 | g)", {"categorical": "x"}, "computes with 'x'"),
        ("log(y) ~ (1 | g)", {"ci_lower": "a", "ci_upper": "b"}, "with no log()"),
        ("cbind(s, f) ~ (1 | g)", {}, "needs `family: binomial`"),
        ("I(y > 0) ~ (1 | g)", {"family": "binomial", "success_value": 1}, "as it stands"),
        ("y ~ offset(log(t)) + (1 | g)", {"family": "poisson", "exposure": "t"}, "Keep one"),
    ],
)
def test_keys_that_do_not_suit_the_formula(formula, keys, words):
    with pytest.raises(UserError, match=re.escape(words)):
        formula_analysis(formula=formula, **keys)


@pytest.mark.parametrize(("group", "lead"), [(None, 0), ("class", 1), ("school:class", 1)])
def test_group_names_the_leading_factor(group, lead):
    assert formula_analysis(formula=PLAIN, group=group).description().lead == lead
