import openpyxl
import pandas as pd
import pytest

KEYS = {"model": "normal", "outcome": "y"}


@pytest.fixture
def workbook(tmp_path):
    def make(merged=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if merged:
            sheet.merge_cells(merged)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return make


def test_the_sheet_with_the_columns_is_found(read, workbook):
    rows = [["Title"], [], [None, "G", "y"], [None, "007", 1.234], [], [None, 8, "2,5"]]
    data = read(workbook(Notes=[["Read me"]], Data=rows), **KEYS)
    assert (data.labels, data.outcome.tolist(), data.notes) == (("007", "8"), [1.234, 2.5], ())


def test_two_such_sheets_need_a_choice(read, refusal, workbook):
    path = workbook(old=[["g", "y"], ["A", 1], ["B", 2]], new=[["g", "y"], ["A", 3], ["B", "x"]])
    assert "Choose one with `sheet`" in refusal(path, **KEYS)
    assert read(path, sheet="old", **KEYS).outcome.tolist() == [1, 2]
    assert "sheet 'new', row 3, column 'y'" in refusal(path, sheet=2, **KEYS)
    assert "Did you mean 'new'?" in refusal(path, sheet="neww", **KEYS)


def test_a_merged_label_covers_its_rows(read, workbook):
    path = workbook(merged="A2:A3", Data=[["g", "y"], ["A", 1], [None, 2], ["B", 3]])
    assert read(path, **KEYS).group.tolist() == [0, 0, 1]


def test_parquet_types(read, tmp_path):
    frame = pd.DataFrame(
        {
            "g": [7.0, 8.0, 7.0, None, 8.0],
            "died": [True, False, False, True, True],
            "kind": pd.Categorical(["b", "a", "a", "b", "b"], categories=["z", "b", "a"]),
            "age": pd.array([1, 2, 4, 4, None], dtype="Int64"),
        }
    )
    frame.to_parquet(path := tmp_path / "data.parquet")
    data = read(path, model="logistic", successes="died", covariates=["kind", "age"])
    assert (data.labels, data.outcome.tolist()) == (("7", "8"), [1, 0, 0])
    assert [covariate.name for covariate in data.covariates] == ["kind=b", "age"]
    assert "rows 4, 5" in data.notes[0]


def test_parquet_dates_as_labels(read, tmp_path):
    days = pd.to_datetime(["2024-01-30 00:00", "2024-01-30 10:00"])
    pd.DataFrame({"g": days, "y": [1, 2]}).to_parquet(path := tmp_path / "data.parquet")
    assert read(path, **KEYS).labels == ("2024-01-30", "2024-01-30 10:00:00")


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet", "data.csv.gz"])
def test_a_damaged_file_is_refused_by_name(refusal, name):
    assert name in refusal("g,y\nA,1\nB,2\n", name=name, **KEYS)


def test_a_missing_file(refusal, tmp_path):
    assert "no such file" in refusal(tmp_path / "gone.csv", **KEYS)


@pytest.mark.parametrize(
    ("merged", "rows"), [("B2:B3", [[25, 10], [None, 30]]), ("C2:C3", [[20, 40], [5, None]])]
)
def test_a_merged_count_is_counted_once(read, refusal, workbook, merged, rows):
    keys = {"model": "binomial", "successes": "y", "trials": "n"}

    def sheet(second):
        body = [["A", *rows[0], "p"], [second, *rows[1], "q"], ["B", 1, 7, "p"]]
        return workbook(merged, Data=[["g", "y", "n", "k"], *body])

    data = read(sheet("A"), **keys)
    assert (data.outcome.tolist(), data.size.tolist()) == ([25, 1], [40, 7])
    assert "Unmerge it" in refusal(sheet("C"), **keys)
    assert "Unmerge it" in refusal(sheet("A"), where={"k": "p"}, **keys)


def test_a_merged_measurement_is_one_row_and_a_merged_covariate_is_shared(read, workbook):
    rows = [["g", "y", "x"], ["A", 4, 1], ["A", None, 1], ["B", 3, 2]]
    assert read(workbook("B2:B3", Data=rows), **KEYS).outcome.tolist() == [4, 3]
    rows[2] = ["A", 5, None]
    data = read(workbook("C2:C3", Data=rows), covariates="x", **KEYS)
    assert data.covariates[0].values.tolist() == [1, 1, 2]


def test_labels_keep_the_zeros_that_the_sheet_shows(read, workbook):
    rows = [
        [],
        [None, "g", "y"],
        [None, 7, 5],
        [None, 1234, 6],
        [None, 501, 7],
        [None, "* See p. 2"],
    ]
    book = openpyxl.load_workbook(path := workbook(Data=rows))
    for cell, layout in {"B3": "000", "B4": "000", "B5": r"00\-000", "C3": "00"}.items():
        book["Data"][cell].number_format = layout
    book.save(path)
    data = read(path, **KEYS)
    assert (data.labels, data.outcome.tolist()) == (("007", "1234", "00-501"), [5, 6, 7])
    assert data.notes == ("Left out the notes below the table, from row 6.",)
