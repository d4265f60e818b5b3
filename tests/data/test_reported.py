import numpy as np
import pytest

LIMITS = {"model": "normal", "outcome": "y", "ci_lower": "lo", "ci_upper": "hi"}
RATIO = {"measure": "log_hazard_ratio", **LIMITS}
CORRELATION = {"model": "normal", "measure": "correlation", "outcome": "y", "n": "lo"}
RATIOS = "A,0.80,0.64,1.00\nB,1.50,1.20,1.88"


def text(rows):
    return f"g,y,lo,hi\n{rows}"


@pytest.mark.parametrize("measure", ["log_hazard_ratio", "log_odds_ratio"])
def test_ratios(read, measure):
    data = read(text("A,2,1,4\nB,0.5,0.4,0.625"), measure=measure, **LIMITS)
    assert data.outcome == pytest.approx([0.693147, -0.693147], abs=1e-6)
    assert data.se == pytest.approx([0.353653, 0.113851], abs=1e-6)


@pytest.mark.parametrize(("level", "z"), [(None, 1.959964), (90, 1.644854), ("99%", 2.575829)])
def test_differences(read, level, z):
    data = read(text("A,-1.5,-3.5,0.5\nB,4,3,5"), ci_level=level, **LIMITS)
    assert (data.outcome.tolist(), data.se * z) == ([-1.5, 4], pytest.approx([2, 1]))


def test_correlations(read):
    data = read(text("A,0.5,28,\nB,-0.8,103,"), **CORRELATION)
    assert data.outcome == pytest.approx([np.log(3) / 2, -np.log(3)])
    assert data.se == pytest.approx([0.2, 0.1])


def test_rounding_is_no_asymmetry(read):
    rng = np.random.default_rng(0)
    estimate, se = rng.normal(0, 0.5, 300), rng.uniform(0.02, 0.9, 300)
    printed = np.exp(estimate + 1.96 * se * np.array([[0], [-1], [1]])).round(2).T
    rows = "\n".join(f"s{at},{y},{lo},{hi}" for at, (y, lo, hi) in enumerate(printed))
    assert read(text(rows), **RATIO).se == pytest.approx(se, abs=0.02)


@pytest.mark.parametrize(
    ("rows", "keys", "words"),
    [
        (f"{RATIOS}\nC,0.5,0.6,0.9", RATIO, "line 4, column 'y': 0.5 is not between its limits"),
        (f"{RATIOS}\nC,0.7,0.9,0.6", RATIO, "line 4, column 'lo': 0.9 is not below 'hi'"),
        (f"{RATIOS}\nC,0.71,0.65,1.91", RATIO, "line 4, column 'y': 0.71 is far from the middle"),
        (f"{RATIOS}\nC,-0.2,-0.5,0.1", RATIO, "not their logs"),
        (RATIOS, LIMITS, "symmetric about it on the log scale"),
        ("A,5.05,4.05,6.05\nB,3.25,2.25,4.25", RATIO, "so these are no ratios"),
        ("A,5,3,7\nB,2,1,3", {"measure": "risk_difference", **LIMITS}, "percentages"),
        ("A,0.5,28,\nB,1,30,", CORRELATION, "1 is not a correlation"),
        ("A,0.5,28,\nB,0.2,3,", CORRELATION, "3 is too few"),
        (RATIOS, RATIO | {"ci_upper": None}, "ci_upper: This key is required"),
        (RATIOS, LIMITS | {"se": "s"}, "only one of `se` and `ci_lower`"),
        (RATIOS, CORRELATION | {"n": None}, "or else `n`"),
        (RATIOS, LIMITS | {"priors": {"sigma": "flat"}, "dispersion": False}, "errors are known"),
    ],
)
def test_refusals(refusal, rows, keys, words):
    assert words in refusal(text(rows), **keys)
