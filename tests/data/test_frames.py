import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from partialpool.data import read_cases, read_datasets

KEYS = {"model": "normal", "data": "my table", "group": "g", "outcome": "y"}


def design(frame, **keys):
    return read_datasets(KEYS | keys, frame)[()]


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        (pd.Categorical(["b", "a", None], categories=["z", "a", "b"]), ("b", "a")),
        (pd.Categorical([7, 8, None]), ("7", "8")),
        (pd.array([True, False, None]), ("true", "false")),
        (pd.array([2**60 + 1, 2**60, None]), (str(2**60 + 1), str(2**60))),
        ([10**20 + 1, "007", np.nan], (str(10**20 + 1), "007")),
        (pd.Series([2**52 + 1, 1.5, None], dtype=object), (str(2**52 + 1), "1.5")),
        (pd.to_datetime(["2024-01-30", "2024-02-01", None]), ("2024-01-30", "2024-02-01")),
        (pd.PeriodIndex(["2024Q1", "2024Q2", None], freq="Q"), ("2024Q1", "2024Q2")),
        (pd.cut([1, 7, 99], [0, 5, 10]), ("(0, 5]", "(5, 10]")),
    ],
)
def test_labels_of_every_type(column, labels):
    data = design(pd.DataFrame({"g": column, "y": [1, 2, 3]}))
    assert (data.labels, data.outcome.tolist()) == (labels, [1, 2])
    assert data.notes[0].endswith("(1 in 'g'): row 3.")


@pytest.mark.parametrize(
    "column", [[1.234, "2.5", None], [Decimal("1.234"), Decimal("2.5"), None], [1.234, 2.5, pd.NA]]
)
def test_numbers_of_every_type(column):
    assert design(pd.DataFrame({"g": list("ABA"), "y": column})).outcome.tolist() == [1.234, 2.5]


def test_a_named_index_and_numbered_columns():
    frame = pd.DataFrame({2024: [1, 2, 4], 5: [0, 1, 3]}, index=pd.Index(list("ABA"), name="g"))
    keys = KEYS | {"outcome": "2024", "covariates": "5"}
    data = read_datasets(keys, frame)[()]
    assert (data.labels, data.outcome.tolist()) == (("A", "B"), [1, 2, 4])
    cases = read_cases(pd.DataFrame({"g": ["B"], 5: [9]}), keys, data)
    assert (cases.known_group.tolist(), cases.rows.covariates[0].values.tolist()) == ([1], [9])


def test_a_fault_has_a_form_without_the_cell_and_a_list_of_all_its_rows():
    found = design(pd.DataFrame({"g": list("ABABAB"), "y": [1, "Ann", 2, "x", "x", np.inf]}))
    error = pickle.loads(pickle.dumps(found))
    assert str(error).startswith("my table, row 2, column 'y': 'Ann' is not")
    assert error.shareable == str(error).replace("'Ann'", "the value")
    assert error.details.endswith("rows 2, 4-6.")
