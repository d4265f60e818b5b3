import gzip

import pytest

from partialpool.data import table

KEYS = {"model": "normal", "outcome": "y", "se": "se"}
CLEAN = "g,y,se\nZürich,1234.5,0.5\nGenève,-0.25,2\nSão Paulo,3,1.5\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": CLEAN.encode("utf-16-be"),
    "windows-1252": EUROPEAN.encode("cp1252"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": EUROPEAN.replace("1234", "1.234"),
    "bars": CLEAN.replace(",", "|"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaced thousands": EUROPEAN.replace("1234", "1\u202f234"),
    "typographic minus": CLEAN.replace("-", "−"),
    "title": "Effects, by city; y in 2024\n\nsep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\nGen", "\n\n  \n,,\nGen") + ",,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaced quotes": 'y, "g", "se"\n1234.5, "Zürich", "0.5"\n-0.25,Genève,2\n3,São Paulo,1.5',
    "header case": CLEAN.replace("g,y,se", "G,Y ,SE"),
    "trailing separators": CLEAN.replace("5\n", "5,\n"),
    "short rows": CLEAN.replace("se\n", "se,note\n").replace(",2\n", ',2,"two\nlines"\n'),
    "comma in a name": EUROPEAN.replace("se\n", "se;notes, if any\n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, form):
    data = read(FORMS[form], **KEYS)
    assert data.labels == ("Zürich", "Genève", "São Paulo")
    assert data.outcome.tolist() == [1234.5, -0.25, 3]
    assert data.se.tolist() == [0.5, 2, 1.5]
    assert not any("Left out" in note for note in data.notes)


def test_gzip(read):
    data = read(gzip.compress(CLEAN.encode()), name="data.csv.GZ", **KEYS)
    assert data.outcome.tolist() == [1234.5, -0.25, 3]


def test_an_accent_far_down_the_file_sets_the_encoding(read):
    text = "g,y,se\n" + "a long plain label for a group,1,1\n" * 40_000 + "Genève,2,1\n"
    assert read(text.encode("cp1252"), **KEYS).labels[-1] == "Genève"


@pytest.mark.parametrize(
    ("encoding", "labels"), [("utf-8", ("≥65", "Genève")), ("cp1252", ("Ø", "ÄÖÜ ±", "España"))]
)
def test_odd_labels_do_not_mislead_about_the_encoding(read, encoding, labels):
    text = "g,y,se\n" + "".join(f"{label},1,1\n" for label in labels)
    assert read(text.encode(encoding), **KEYS).labels == labels


def test_another_code_page_needs_its_name(read, refusal):
    content = "g,y,se\nМосква,1,1\nКазань,2,1\nПермь,2,1\n".encode("cp1251")
    assert "encoding" in refusal(content, **KEYS)
    assert read(content, encoding="windows-1251", **KEYS).labels == ("Москва", "Казань", "Пермь")


def test_line_numbers_are_the_files_own(refusal):
    text = 'Title\n\ng,y,se,note\nA,1,1,"two\nlines"\n\nB,2,1\nC,oops,1,\n'
    assert "line 8, column 'y': 'oops'" in refusal(text, **KEYS)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("g,y,se\n", "no rows"),
        ("g,y,se\nA,1,1\nB, C,2,1\n", "line 3: it has 4 cells"),
        ('g,y,se,note,more\nA,1,1,,\nB,2,1,,"open\nC,3,1,,\n', "line 3: a quotation mark"),
        ("g,y,see\nA,1,1\n", "no column 'se'. Did you mean 'see'?"),
        ("g,y,se,y\nA,1,1,2\n", "columns 2 and 4 are both named 'y'"),
    ],
)
def test_faults_are_named(refusal, content, words):
    assert words in refusal(content, **KEYS)


def test_header_row_picks_the_header(read):
    text = "g,y,se\nthis,is,a legend\ng,y,se\nA,1,1\nB,2,1\n"
    assert read(text, header_row=3, **KEYS).labels == ("A", "B")


def test_too_many_rows_are_refused(refusal, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 1000)
    assert "limit is 1,000 rows" in refusal("g,y,se\n" + "A,1,1\n" * 2000, **KEYS)
