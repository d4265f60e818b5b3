import pytest

from partialpool.data import read_datasets
from partialpool.errors import UserError

KEYS = {"model": "binomial", "successes": "y", "trials": "n"}
TEXT = """year,kind,g,y,n
2023,hip,A,1,10
2023,hip,B,few,20
2024,hip,A,3,30
2024,hip,B,4,41
2024,knee,A,5,50
2024,knee,B,6,60
2024,,A,7,70
2024,,B,8,83
"""


@pytest.mark.parametrize(
    ("where", "sizes"),
    [
        ({"year": 2024, "kind": "hip"}, [30, 41]),
        ({"Year": "2024", "kind": ["HIP", "knee"]}, [80, 101]),
        ({"kind": ""}, [70, 83]),
    ],
)
def test_where(read, where, sizes):
    data = read(TEXT, where=where, **KEYS)
    assert data.size.tolist() == sizes
    assert " of 8 rows where " in data.notes[0]


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"kind": "hip"}, "line 3, column 'y': 'few'"),
        ({"kind": "kne"}, "Did you mean 'knee'?"),
        ({"year": 2025}, "Choose from '2023', '2024'."),
        ({"year": 2023, "kind": "knee"}, "in no row year is 2023 and kind is knee"),
    ],
)
def test_faults(refusal, where, words):
    assert words in refusal(TEXT, where=where, **KEYS)


def test_another_spelling_is_not_left_out_in_silence(read, refusal):
    text, keys = TEXT.replace("knee,B", "Knee,B"), {"where": {"kind": "knee"}, **KEYS}
    assert "`label_case: merge`" in refusal(text, **keys)
    assert read(text, label_case="merge", **keys).size.tolist() == [50, 60]


def test_a_selected_covariate_stays_numeric(read):
    text = "g,y,x\nA,1,1\nB,2,2\nA,3,unknown\nB,5,1"
    data = read(text, model="normal", outcome="y", covariates="x", where={"x": [1, 2]})
    assert data.covariates[0].values.tolist() == [1, 2, 1]


def test_by_several_columns(reading):
    fits = read_datasets(reading(TEXT, by=["year", "kind"], **KEYS))
    assert list(fits) == [("2023", "hip"), ("2024", "hip"), ("2024", "knee")]
    assert isinstance(fits["2023", "hip"], UserError)
    assert fits["2024", "knee"].size.tolist() == [50, 60]
