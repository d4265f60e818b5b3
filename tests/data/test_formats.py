import gzip
import io
import lzma
import uuid
import zipfile
from datetime import date
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from partialpool.data import read_datasets, table
from partialpool.errors import UserError

KEYS = {"model": "binomial", "successes": "y", "trials": "n"}
FRAME = pd.DataFrame({"g": ["007", "St Ann", "12"], "y": [1, 5, 2], "n": [10, 30, 9]})
CSV = FRAME.to_csv(index=False)


def zipped(**members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


WRITERS = {
    "a.dta": lambda path: FRAME.to_stata(path),
    "a.sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "a.zsav": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "a.xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "a.feather": FRAME.to_feather,
    "a.csv.xz": FRAME.to_csv,
    "{a} [1].csv": FRAME.to_csv,
    "a.zip": lambda path: path.write_bytes(
        zipped(**{"README.txt": "Hello", "d/a.csv": CSV, "__MACOSX/d/._a.csv": "\0"})
    ),
    "folder": lambda path: FRAME.to_parquet(path, partition_cols=["g"]),
    "r.txt": lambda path: path.write_text(
        '"g" "y" "n"\n"1" "007" 1 10\n"2" "St Ann" 5 30\n"3" "12" 2 9\n'
    ),
    "aligned.txt": lambda path: path.write_text(
        '       g  y   n\n     007  1  10\n"St Ann"  5  30 \n12 2 9\n\nSource: our own files\n'
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_rows(read, tmp_path, name):
    WRITERS[name](tmp_path / name)
    data = read(tmp_path / name, **KEYS)
    assert set(zip(data.labels, data.outcome, data.size, strict=True)) == set(
        map(tuple, FRAME.values)
    )


def test_value_labels_and_declared_missing_values(read, tmp_path):
    frame = pd.DataFrame({"g": [1, 2, 1, 2, 1], "y": [0, 1, 1, 0, 1], "k": [1, 2, 3, 1, 9]})
    frame["day"] = [date(1970, 1, day) for day in (1, 2, 4, 8, 9)]
    words = {"g": {1: "St Ann", 2: "St Ann"}, "y": {0: "alive", 1: "dead"}}
    words["k"] = {1: "a", 2: "b", 3: "b2"}
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=words, missing_ranges={"k": [9]})
    data = read(path, model="logistic", successes="y", covariates=["k", "day"])
    assert (data.labels, data.outcome.tolist()) == (("St Ann (1)", "St Ann (2)"), [0, 1, 1, 0])
    assert [column.name for column in data.covariates] == ["k=b", "k=b2", "day"]
    assert data.covariates[2].values.tolist() == [0, 1, 3, 7]


@pytest.mark.parametrize("kind", [Decimal, int, lambda number: uuid.UUID(int=number)])
def test_long_ids_keep_every_digit(read, tmp_path, kind):
    ids = [kind(10**18 + number) for number in range(3)]
    pq.write_table(pa.table({"g": ids, "y": [0] * 3, "n": [4] * 3}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", **KEYS).labels == tuple(map(str, ids))


@pytest.mark.parametrize(("first", "kind"), [(2**53, "float64"), (2**24, "float32")])
def test_ids_that_floats_have_rounded_are_refused(refusal, tmp_path, first, kind):
    FRAME.assign(g=pd.Series([5, first + 1, first], dtype=kind)).to_stata(tmp_path / "a.dta")
    assert "drops its last digits" in refusal(tmp_path / "a.dta", **KEYS)


def test_one_of_several_tables_in_an_archive(read, refusal):
    content = zipped(**{"old.csv": "g,y,n", "new.csv": CSV})
    assert "Choose one with `sheet`" in refusal(content, name="a.zip", **KEYS)
    assert read(content, name="a.zip", sheet="new.csv", **KEYS).size.tolist() == [10, 30, 9]


@pytest.mark.parametrize("rows", ["A 1 9\nB 8", "St Ann 1 9\nOld Town 2 8"])
def test_spaces_never_shift_cells(refusal, rows):
    assert "cells, and the header 3" in refusal(f"g y n\n{rows}", **KEYS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", FRAME.to_json()),
        ("a.db", b"SQLite format 3\0\x10\0\x01\x01\0@  \0\0\0\x02" + bytes(range(256))),
        ("a.csv", gzip.compress(CSV.encode(), mtime=0)),
        ("a.csv", zipped(a=CSV)),
    ],
    ids=["json", "sqlite", "gzip", "zip"],
)
def test_another_format_is_not_blamed_on_the_encoding(refusal, name, content):
    message = refusal(content, name=name, **KEYS)
    assert "not a format that partialpool reads" in message
    assert "`encoding" not in message


@pytest.mark.parametrize("suffix", ["dta", "sav", "sas7bdat", "xpt", "feather", "xz", "zip"])
def test_a_damaged_file(refusal, suffix):
    assert f"cannot be read as a .{suffix} file" in refusal(CSV, name=f"a.{suffix}", **KEYS)


def test_an_enormous_line_or_cell(refusal, tmp_path):
    cell = "x" * 3_000_000
    content = lzma.compress(f"{CSV}{cell},1,2".encode(), preset=0)
    assert "a line is longer than the limit" in refusal(content, name="a.xz", **KEYS)
    FRAME.assign(g=["a", "b", cell]).to_parquet(tmp_path / "a.parquet")
    assert "a cell is longer than the limit" in refusal(tmp_path / "a.parquet", **KEYS)


def test_the_row_limit_holds_for_every_line_end(refusal, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 1000)
    assert "limit is 1,000 rows" in refusal("g,y,n\r" + "A,1,1\r" * 2000, **KEYS)


@pytest.mark.parametrize(
    "text", ["Ann Lee,1,9\nBo,2,8", "g,y,n\nAnn Lee,1,9\nANN LEE,2,8", "g,y,n\nA,Ann Lee,9\nB,2,8"]
)
def test_the_shareable_message_quotes_no_row(reading, text):
    with pytest.raises(UserError) as caught:
        raise read_datasets(reading(text, **KEYS))[()]
    assert "Ann Lee" in str(caught.value)
    assert "ann lee" not in caught.value.shareable.lower()
