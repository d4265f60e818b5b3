import numpy as np
import pytest

from partialpool.config import load_config
from partialpool.data import read_cases, read_datasets
from partialpool.errors import UserError
from partialpool.model.design import Predictor
from tests.support.fitting import design_of

LINES = "g,y,x,k\nA,1,0,a\nA,2,1,b\nB,3,2,c\nB,5,5,a"
REGRESSION = {"model": "regression", "outcome": "y", "varying": "x", "covariates": "k"}
BINOMIAL = {"model": "binomial", "successes": "y", "trials": "n"}


@pytest.fixture
def cases(reading, tmp_path):
    def run(fitted, text, by_value=(), **keys):
        keys = reading(fitted, **keys)
        (path := tmp_path / "cases.csv").write_text(text)
        return read_cases(path, keys, read_datasets(keys)[by_value], by_value)

    return run


def test_cases_are_coded_like_the_data(cases):
    found = cases(LINES, "K;x;g\nc;1,5;B\nc;3;\na;0;Z\nc;1;\na;2;B", **REGRESSION)
    assert found.rows.labels == ("B", "new g 1", "Z", "new g 2")
    assert (found.known_group.tolist(), found.rows.group.tolist()) == (
        [1, -1, -1, -1],
        [0, 1, 2, 3, 0],
    )
    assert found.rows.varying.centred.tolist() == [-0.5, 1, -2, -1, 0]
    assert found.rows.covariate_matrix().T.tolist() == [[0, 0, 0, 0, 0], [1, 1, 0, 1, 0]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,k\n1,z", "line 2, column 'k': 'z' is not a category"),
        ("x,k\n,a", "line 2, column 'x': a prediction needs"),
        ("g,x\nA,1", "no column 'k'"),
        ("g,x,k\nb,1,a", "`label_case: merge`"),
    ],
)
def test_faulty_cases(cases, text, words):
    with pytest.raises(UserError, match=words):
        cases(LINES, text, **REGRESSION)


def test_sizes_and_standard_errors_default_to_the_median(cases):
    fitted = "g,y,n\nA,1,4\nB,2,9\nC,0,25"
    assert cases(fitted, "g,n\nA,100\nB,", **BINOMIAL).rows.size.tolist() == [100, 9]
    assert cases(fitted, "g\nA\nNew York", **BINOMIAL).rows.size.tolist() == [9, 9]
    found = cases(fitted, "g,n\nA,16\nB,", model="normal", outcome="y", variance="n")
    assert found.rows.se.tolist() == [4, 3]


def test_three_levels(cases):
    fitted = "p,g,y,n\nN,1,1,4\nS,1,2,9\nS,2,0,5"
    found = cases(fitted, "p,g\nS,1\nN,2\nW,1\nS,", group=["p", "g"], **BINOMIAL)
    assert found.rows.parent_labels == ("S", "N", "W")
    assert (found.known_parent.tolist(), found.known_group.tolist()) == (
        [1, 0, -1],
        [1, -1, -1, -1],
    )
    with pytest.raises(UserError, match="needs its 'p' too"):
        cases(fitted, "g\n1", group=["p", "g"], **BINOMIAL)


@pytest.mark.parametrize(("value", "sizes"), [("x", [7]), ("y", [])])
def test_cases_follow_by(cases, value, sizes):
    fitted = "m,g,y,n\nx,A,1,4\nx,B,2,9\ny,A,0,5\ny,B,0,5"
    found = cases(fitted, "m,g,n\nx,A,7\nz,B,8", (value,), by="m", **BINOMIAL)
    assert found.rows.size.tolist() == sizes


def test_cases_for_simulated_data(tmp_path):
    analysis = {"model": "regression", "simulate": {"groups": 2, "size": 1}}
    reading = load_config({"analyses": {"a": analysis}}).analyses["a"].reading()
    ones = np.ones(2)
    data = design_of(("1", "2"), np.arange(2), ones, ones, varying=Predictor("x", ones, 1.0))
    (path := tmp_path / "cases.csv").write_text("group,x\n2,3\n")
    found = read_cases(path, reading, data)
    assert (found.known_group.tolist(), found.rows.varying.centred.tolist()) == ([1], [2])


@pytest.mark.parametrize(("outcome", "told"), [("3", True), ("", False), ("NA", False)])
def test_outcomes_among_the_cases_are_said_to_be_unused(cases, outcome, told):
    found = cases("g,y,n\nA,1,4\nB,2,9", f"g,y,n\nA,{outcome},7", **BINOMIAL)
    assert any("New results belong in the data" in note for note in found.rows.notes) == told


def test_cases_for_printed_ratios_need_no_limits(cases):
    keys = {"model": "normal", "measure": "log_ratio", "ci_lower": "a", "ci_upper": "b"}
    found = cases("g,y,a,b\nA,2,1,4\nB,1,0.5,2", "g,se\nA,0.1\nZ,", outcome="y", **keys)
    assert found.rows.se == pytest.approx([0.1, 0.353653], abs=1e-6)
