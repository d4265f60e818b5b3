"""Cells that could pass for something that they are not."""

import pytest

NORMAL = {"model": "normal", "outcome": "y"}
BINOMIAL = {"model": "binomial", "successes": "y", "trials": "n"}
AGES = [34, 51, 47, 62, 29, 70, 44, 58] * 3


def with_x(values):
    return "g,y,x\n" + "".join(f'{"AB"[at % 2]},{at},"{x}"\n' for at, x in enumerate(values))


@pytest.mark.parametrize("codes", [[-999], [9999], [999.9], [-99], [-1, -1], [998, 998]])
def test_codes_for_missing_values(read, refusal, codes):
    text, keys = with_x(AGES + codes), {"covariates": "x", **NORMAL}
    message = refusal(text, **keys)
    assert f"line 26, column 'x': {codes[0]} lies far" in message
    assert "`missing_values`" in message
    assert read(text, missing_values=codes, **keys).covariates[0].values.tolist() == AGES
    assert read(text, not_missing=codes, **keys).covariates[0].values.tolist() == AGES + codes


def test_a_code_is_found_beside_large_amounts_and_other_codes(refusal):
    keys = {"covariates": "x", **NORMAL}
    assert "-99 lies" in refusal(with_x([0, 48_000, 91_000, 15_500, -99]), **keys)
    assert "9999 lies" in refusal(with_x([*AGES, -999, 9999]), missing_values=-999, **keys)


@pytest.mark.parametrize(
    "values", [[*AGES, 99], [*AGES, 1234], [-60, 3, 75, -99], [0, 1, 2, 9, -1], [-1, 1] * 30]
)
def test_honest_extremes(read, values):
    assert read(with_x(values), covariates="x", **NORMAL).row_count == len(values)


def test_a_code_may_hold_for_one_column(read):
    data = read("g,y,n\nA,99,120\nB,4,99\nC,NA,7\nD,1,5", missing_values={"y": 99}, **BINOMIAL)
    assert data.size.tolist() == [99, 5]


@pytest.mark.parametrize(
    "form", ["{} kg", "{}cm", "${}", "{} €", "USD {}", "{}%", "{} mg/dL", "{}°C"]
)
def test_amounts_are_no_categories(read, refusal, form):
    text = with_x([form.format(number) for number in (5, 10, 20, 5, 10, 20)])
    assert "amount with a unit" in refusal(text, covariates="x", **NORMAL)
    assert len(read(text, covariates="x", categorical="x", **NORMAL).covariates) == 2


@pytest.mark.parametrize(
    "levels", ["1 low,2 mid,3 high", "4A,5A,4B", "4th,5th,6th", "Year 1,Year 2,Year 3"]
)
def test_categories_may_hold_numbers(read, levels):
    assert len(read(with_x(levels.split(",") * 2), covariates="x", **NORMAL).covariates) == 2


def test_ids_are_no_categories(refusal):
    assert "looks like ids" in refusal(with_x(f"P{n}" for n in range(9)), covariates="x", **NORMAL)
    names = "g,y,x\n" + "".join(f"{n % 6},{n},St {'abcdef'[n % 6]}\n" for n in range(30))
    assert "every g has a value of its own" in refusal(names, covariates="x", **NORMAL)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ('A,1,9\n",2,8\nB,1,7\n",0,5\nC,1,4', "line 3: a quotation mark here would join 3 rows"),
        ('"A,1,9\n\nB",2,8\nC,1,4', "line 2: a quotation mark here"),
        ('A,1,9\n"""",2,8\nB,1,7', "line 3, column 'g': '\"' is a ditto mark"),
        ("1.23457E+17,1,9\n1.23458E+17,2,8", "drops its last digits"),
    ],
)
def test_labels_that_have_lost_their_meaning(refusal, rows, words):
    assert words in refusal(f"g,y,n\n{rows}", **BINOMIAL)


@pytest.mark.parametrize(
    "notes",
    [
        "\nCounted in the years 2019, 2020, 2021",
        "Source: annual returns,2020,2021",
        "* Provisional figures, from May, June, July, and August\nAsk us for more",
        ",,\nNotes:,,\n1. Rounded,,\n",
    ],
)
def test_a_footnote_is_no_group(read, notes):
    data = read(f"g,y,n\nA,1,9\nB,2,8\n{notes}", **BINOMIAL)
    assert (data.labels, len(data.notes)) == (("A", "B"), 1)
    assert data.notes[0].startswith("Left out the notes below the table")


@pytest.mark.parametrize("row", ["\nRoyal Free Hospital,3,7", "* Old Town,3,7"])
def test_a_last_row_is_no_footnote(read, row):
    assert read(f"g,y,n\nA,1,9\nB,2,8\n{row}", **BINOMIAL).size.tolist() == [9, 8, 7]


def test_the_note_on_a_code_page_shows_a_label(read):
    data = read("g,y,n\nBrno,1,9\nPlzeň,2,8".encode("cp1250"), **BINOMIAL)
    assert "Windows-1252, which gives the label 'Plzeò'" in data.notes[0]
