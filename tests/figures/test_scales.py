import math

import numpy as np
import pandas as pd
import pytest

from partialpool.figures.adjustment import direction_moved
from partialpool.figures.nouns import noun_for
from partialpool.figures.scales import (
    LIFT,
    PERCENT,
    PLAIN,
    RATIO,
    Interval,
    Scale,
    chance,
    number,
    summary_of,
)
from partialpool.figures.words import listed


@pytest.mark.parametrize(
    ("scale", "interval", "text"),
    [
        (PERCENT, (0.1443, 0.1186, 0.1724), "14.4% (11.9% to 17.2%)"),
        (PLAIN, (7.9324, -2.105, 18.21), "7.9 (−2.1 to 18.2)"),
        (PLAIN, (14_469.4, 12_071.0, 16_880.2), "14,500 (12,100 to 16,900)"),
        (
            PLAIN,
            (1e9 + 0.27, 1e9 - 0.19, 1e9 + 0.74),
            "1,000,000,000.3 (999,999,999.8 to 1,000,000,000.7)",
        ),
        (PLAIN, (3.21e-9, 1.04e-9, 5.57e-9), "3.2e−09 (1.0e−09 to 5.6e−09)"),
        (PLAIN, (-0.001, -1.0, 1.0), "0.00 (−1.00 to 1.00)"),
        (RATIO, (-0.7145, -1.11, -0.32), "0.49 (0.33 to 0.73)"),
        (RATIO, (0.0, math.log(0.012), math.log(84)), "1.0 (0.012 to 84)"),
        (LIFT, (0.267, -0.135, 0.416), "+27% (−14% to +42%)"),
        (
            Scale(1000, per=" per 1,000").spelled,
            (0.0199, 0.0122, 0.0361),
            "19.9 per 1,000 (12.2 to 36.1)",
        ),
        (Scale(100, "%", "logit"), (0.0, -math.log(3), math.log(3)), "50% (25% to 75%)"),
        (PERCENT.of_spreads, (0.04, 0.029, 0.061), "4.0 percentage points (2.9 to 6.1)"),
        (RATIO.of_spreads, (0.148, 0.049, 0.27), "a factor of 1.16 (1.05 to 1.31)"),
    ],
)
def test_estimates_keep_the_digits_that_their_interval_supports(scale, interval, text):
    assert scale.estimate(Interval(*interval)) == text


def test_numbers_that_are_not_finite_are_not_written_as_python_does():
    assert [number(v) for v in (math.nan, math.inf, -math.inf)] == ["–", "∞", "−∞"]


def test_a_probability_is_never_shown_as_certain():
    shown = [chance(p) for p in (0, 0.024, 0.5, 0.996, 0.9996, 1)]
    assert shown == ["<0.1%", "2.4%", "50%", "99.6%", ">99.9%", ">99.9%"]


def test_the_median_stands_in_for_a_mean_that_is_missing_or_astray():
    rows = pd.DataFrame({"mean": [2.2, math.nan, 50], "q2.5": 1, "q50": 2, "q97.5": 3})
    assert list(summary_of(rows).middle) == [2.2, 2, 2]


@pytest.mark.parametrize(
    ("column", "many"),
    [
        ("Hospital_ID", "hospitals"),
        ("county.name", "counties"),
        ("Batch", "batches"),
        ("class", "classes"),
        ("species", "“species” groups"),
        ("sch", "“sch” groups"),
        ("provnum", "“provnum” groups"),
        ("hospitalName", "hospitals"),
        ("Schools", "schools"),
        ("child", "children"),
        ("trial_site", "trial sites"),
        ("id", "“id” groups"),
        ("病院", "“病院” groups"),
    ],
)
def test_groups_are_called_after_their_column(column, many):
    assert noun_for(column).many == many


@pytest.mark.parametrize(
    ("label", "many"),
    [
        (["hospital"], "hospitals"),
        (["dialysis facility"], "dialysis facilities"),
        (["place of care"], "places of care"),
        (["GP"], "GPs"),
        (["goose", "geese"], "geese"),
        (["病院"], "“病院” groups"),
    ],
)
def test_a_label_takes_the_place_of_the_columns_name(label, many):
    assert noun_for("provnum", label).many == many


def test_a_move_too_small_to_see_is_neither_up_nor_down():
    before = np.array([5.0, 10.0, 15.0, 20.0])
    assert list(direction_moved(before, before + np.array([0.01, -0.01, 2, -2]))) == [0, 0, 1, -1]


def test_long_lists_are_counted():
    assert listed(list("abcd"), 3) == "a, b, c and d"
    assert listed(list("abcde"), 3) == "a, b, c and 2 more"
