from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest

from partialpool.data import read_cases, read_datasets
from partialpool.errors import UserError

KEYS = {"model": "regression", "outcome": "y", "varying": "x", "time_origin": date(2024, 1, 1)}


def table(cells):
    return pd.DataFrame({"g": ["A", "B"], "y": [1, 2], "x": cells})


@pytest.mark.parametrize(
    ("cells", "keys", "values"),
    [
        (["2024-01-03", "2024/2/1"], {}, [2, 31]),
        (["2024-01-03T12:00:00Z", "2024-01-03 12:00+06:00"], {}, [2.5, 2.25]),
        (["03/01/2024", "13/01/2024"], {}, [2, 12]),
        (["1/3/24", "1/13/24 6:00 PM"], {}, [2, 12.75]),
        (["03.01.2024", "01.02.2024"], {"date_order": "dmy"}, [2, 31]),
        (["03.01.2024", "01.02.2024"], {"date_order": "mdy"}, [60, 1]),
        (["24/01/03", "24/02/01"], {"date_order": "ymd"}, [2, 31]),
        (["3 Jan 2024", "Thursday, February 1, 2024"], {}, [2, 31]),
        (["03-Jan-24", "01FEB2024"], {}, [2, 31]),
        (["2024-02", "Mar 2024"], {}, [31, 60]),
        (["2024-01-15", "1523-01-01"], {"time_unit": "weeks"}, [2, -182987 / 7]),
        (["08:30", "17:15"], {}, [8.5, 17.25]),
        (["12:30 AM", "5:15 pm"], {}, [0.5, 17.25]),
        (["1:23.5", "59:00"], {"time_unit": "seconds"}, [83.5, 3540]),
        (["59:30", "1:02:15"], {"clock": "m:ss", "time_unit": "minutes"}, [59.5, 62.25]),
        (["2 days 06:00:00", "36:00:00"], {"time_unit": "days"}, [2.25, 1.5]),
    ],
)
def test_text(read, cells, keys, values):
    data = read(table(cells).to_csv(), **KEYS, **keys)
    assert data.varying.values.tolist() == pytest.approx(values)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
@pytest.mark.parametrize(
    ("cells", "values", "note"),
    [
        ([date(2024, 1, 3), date(2024, 2, 1)], [2, 31], "days since 2024-01-01"),
        ([datetime(2024, 1, 3, 6), datetime(2024, 1, 4)], [2.25, 3], "days since 2024-01-01"),
        ([time(8, 30), time(0, 0, 36)], [8.5, 0.01], "hours"),
        ([timedelta(hours=36), timedelta(minutes=90)], [36, 1.5], "hours"),
    ],
)
def test_typed_cells(read, tmp_path, suffix, cells, values, note):
    path = tmp_path / f"data.{suffix}"
    if suffix == "parquet":
        table(cells).to_parquet(path)
    else:
        book = openpyxl.Workbook()
        for row in (["g", "y", "x"], ["A", 1, cells[0]], ["B", 2, cells[1]]):
            book.active.append(row)
        book.save(path)
    data = read(path, **KEYS)
    assert data.varying.values.tolist() == pytest.approx(values)
    assert data.notes[0].endswith(f"counted in {note}.")


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["03/01/2024", "01/02/2024"], "`date_order: dmy` or `date_order: mdy`."),
        (["13/01/2024", "01/14/2024"], "date_order"),
        (["2024-01-03", "2024-13-01"], "line 3, column 'x': '2024-13-01' is not a date"),
        (["2024-01-03", "2023-02-29"], "'2023-02-29' is not a date"),
        (["1/13/55", "1/3/24"], "century"),
        (["3:45", "4:10"], "`clock:"),
        (["2010-11", "2011-12"], "'2010-11' is not a finite number"),
    ],
)
def test_what_is_unclear_is_never_guessed(refusal, cells, words):
    assert words in refusal(table(cells).to_csv(), **KEYS)


def test_dates_as_covariates_and_in_cases(reading):
    text = "g,y,x\nA,1,2024-01-03\nB,2,2024-01-05\nA,2,NA\nB,4,2024-01-03"
    keys = reading(text, model="normal", outcome="y", covariates="x")
    data = read_datasets(keys)[()]
    assert data.covariates[0].values.tolist() == [19725, 19727, 19725]
    cases = read_cases(pd.DataFrame({"x": ["1 Feb 2024"]}), keys, data)
    assert cases.rows.covariates[0].values.tolist() == [19754]
    with pytest.raises(UserError, match="the fitted data have dates"):
        read_cases(pd.DataFrame({"x": [2025]}), keys, data)
    as_categories = read_datasets(keys | {"categorical": ["x"]})[()]
    assert as_categories.covariates[0].name == "x=2024-01-05"
