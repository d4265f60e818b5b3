"""What steps hand to each other comes back the same, and can never be code."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from partialpool.config import Analysis
from partialpool.figures.scales import Interval
from partialpool.model.design import Design, Factor
from partialpool.workflow.storage import load, store


@pytest.fixture
def again(tmp_path):
    def stored_and_loaded(content):
        store(content, tmp_path / "part")
        return load(tmp_path / "part")

    return stored_and_loaded


def test_plain_values_keep_their_types(again):
    content = {
        (1, "a"): [None, True, 2**70, float("inf"), "é\ud800", ["list", []], frozenset({1})],
        "more": (np.float32(0.1), np.bool_(True), range(3), slice(1, None), Interval(1, 0, 2)),
    }
    assert repr(again(content)) == repr(content)


def test_arrays_keep_their_order_and_no_step_can_change_the_file(again, tmp_path):
    rows = np.arange(12.0).reshape(3, 4)
    arrays = [rows, rows.T, rows[:, ::2], rows[:, 1], rows[:0], rows > 3, np.array(["a", "bc"])]
    arrays += [np.array([("a", 1), None], dtype=object), np.array(["2024-01"], "datetime64[D]")]
    loaded = again(arrays)
    for found, array in zip(loaded, arrays, strict=True):
        np.testing.assert_array_equal(found, array, strict=True)
    assert loaded[1].flags.f_contiguous
    loaded[0][:] = 0
    np.testing.assert_array_equal(load(tmp_path / "part")[0], rows)


def test_tables_keep_their_types_and_labels(again):
    table = pd.DataFrame(
        {
            "text": ["007", None],
            "count": pd.array([1, None], dtype="Int64"),
            "kind": pd.Categorical(["b", None], ["b", "a"], ordered=True),
            "mixed": [pd.NA, 1.5],
            "day": pd.to_datetime(["2024-01-02", None]),
            "number": [np.nan, 0.1],
        }
    ).set_axis([5, 5])
    for frame in (table, table[:0], table.set_index(["text", "number"]), table[["text", "text"]]):
        pd.testing.assert_frame_equal(again(frame), frame, check_exact=True)
    pd.testing.assert_series_equal(again(table["kind"]), table["kind"])
    pd.testing.assert_extension_array_equal(again(table["kind"].array), table["kind"].array)


def test_the_librarys_instances_keep_what_they_share(again):
    ones = np.ones(2)
    design = again(Design((Factor(("a", "b"), np.arange(2)),), outcome=ones, size=ones))
    assert design.labels == ("a", "b") and design.outcome is design.size
    analysis = Analysis(model="normal", seed=3)
    assert again(analysis) == analysis


def test_a_function_is_not_stored(again):
    with pytest.raises(TypeError, match="not a class whose instances can be stored"):
        again({"link": np.exp})


@pytest.mark.parametrize(
    "parts",
    [
        ["instance", "subprocess", "Popen", None],
        ["instance", "partialpool.digests", "Path", None],
        ["instance", "partialpool.workflow.ledger", "Ledger", None],
        ["named tuple", "partialpool.digests", "content_digest", []],
        ["array", "O", [1], 0, "C"],
    ],
    ids=["foreign", "imported", "acting", "function", "addresses"],
)
def test_a_file_can_name_nothing_but_the_librarys_results(tmp_path, parts):
    description = json.dumps(["new", 0, *parts]).encode()
    (tmp_path / "part").write_bytes(description + len(description).to_bytes(8))
    with pytest.raises(TypeError):
        load(tmp_path / "part")


def test_a_pickle_is_not_read(tmp_path):
    (tmp_path / "part").write_bytes(pickle.dumps([1, 2, 3]))
    with pytest.raises(ValueError):
        load(tmp_path / "part")
