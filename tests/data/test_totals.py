import numpy as np
import pandas as pd
import pytest

BINOMIAL = {"model": "binomial", "successes": "y", "trials": "n"}
WARDS = [(9, 212), (21, 388), (14, 341), (6, 175), (30, 509), (11, 264), (17, 430), (8, 198)]
SMALL = [(2, 31), (1, 44)]
Y, N = np.sum(WARDS + SMALL, axis=0)


def text(*rows):
    return "g,y,n\n" + "\n".join(",".join(map(str, row)) for row in rows)


def wards():
    return [(f"ward {number}", *counts) for number, counts in enumerate(WARDS)]


@pytest.mark.parametrize(
    "rows",
    [
        [("Norway", Y, N), *wards(), ("p", "NA", "NA"), ("q", "", "")],
        [*wards(), ("p", "NA", 31), ("q", "NA", 44), ("Norway", Y, N)],
        [*wards(), ("", 2, 31), ("", 1, 44), ("Norway", Y, N)],
        [*wards(), ("Countywide", Y + 40, N + 900)],
        [("Norway", 60, 1300), *wards(), ("Norway", 56, 1217)],
    ],
    ids=["suppressed", "hidden by gaps", "unlabelled parts", "parts unpublished", "by year"],
)
def test_a_total_under_any_name(read, refusal, rows):
    assert "`total_row: drop`" in refusal(text(*rows), **BINOMIAL)
    data = read(text(*rows), total_row="drop", **BINOMIAL)
    assert np.column_stack([data.outcome, data.size]).tolist() == list(map(list, WARDS))


@pytest.mark.parametrize(
    "large", [("Oslo", 140, 2517), ("Oslo", 400, 9000), ("All Saints", 9, 600)]
)
def test_one_large_group_is_no_total(read, large):
    assert read(text(large, *wards(), ("p", "NA", 31)), **BINOMIAL).group_count == 9


def schools(parts=("girls", "boys")):
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([list("ABCDEF"), parts], names=["g", "part"]).to_frame(False)
    table["n"] = rng.integers(20, 90, len(table))
    table["y"] = rng.binomial(table["n"], 0.6)
    return table, table.groupby("g", as_index=False)[["y", "n"]].sum().assign(part="both")


@pytest.mark.parametrize("order", [["g", "part"], ["g", "n"], ["part"], ["y"]])
def test_subtotals_in_any_order(read, refusal, order):
    parts, totals = schools()
    content = pd.concat([parts, totals]).sort_values(order).to_csv()
    assert "`total_row: drop`" in refusal(content, **BINOMIAL)
    for cure in ({"total_row": "drop"}, {"where": {"part": "both"}}):
        data = read(content, **cure, **BINOMIAL)
        assert dict(zip(data.labels, data.size, strict=True)) == dict(totals[["g", "n"]].values)
    assert read(content, total_row="keep", **BINOMIAL).size.sum() == 2 * totals["n"].sum()


def test_regions_among_their_own_schools(read, refusal):
    parts, totals = schools(("1", "2", "3"))
    content = pd.concat([totals, parts.assign(g=parts["g"] + parts["part"])]).sort_values("g")
    assert "line 2, column 'g': 'A'" in refusal(content.to_csv(), **BINOMIAL)
    assert read(content.to_csv(), total_row="drop", **BINOMIAL).size.tolist() == list(parts["n"])


def test_subtotals_are_not_dropped_if_the_rest_would_still_be_wrong(refusal):
    parts, totals = schools()
    twice = pd.concat([totals, parts, parts.assign(part=["young", "old"] * 6)])
    suppressed = pd.concat([totals, parts.assign(y=parts["y"].mask(parts.index == 0))])
    for table in (twice, suppressed):
        assert "is not safe here" in refusal(table.to_csv(), total_row="drop", **BINOMIAL)


def test_sizes_fixed_by_design_are_no_subtotals(read):
    rows = [(g, 0, n) for g in range(30) for n in (10, 10, 20)]
    assert read(text(*rows), **BINOMIAL).size.sum() == 1200


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "dta"])
def test_a_column_marks_subtotals_though_every_group_has_a_suppressed_row(
    read, refusal, tmp_path, suffix
):
    parts, totals = schools(("town", "village", "farm"))
    parts.loc[parts["part"] == "farm", ["y", "n"]] = np.nan
    table = pd.concat([totals.assign(part="All pupils"), parts], ignore_index=True)
    path = tmp_path / f"data.{suffix}"
    table["part"] = table["part"].astype("category")  # in Stata, numbers with value labels
    getattr(table, "to_" + {"xlsx": "excel", "dta": "stata"}.get(suffix, suffix))(path)
    for total_row in (None, "drop"):
        assert "`where: {part: All pupils}`" in refusal(path, total_row=total_row, **BINOMIAL)
    assert read(path, where={"part": "All pupils"}, **BINOMIAL).size.tolist() == list(totals["n"])


def test_a_category_called_total_is_no_subtotal(read):
    parts, _ = schools(("total", "partial"))
    parts["n"] += 150 * (parts["part"] == "total")
    assert read(parts.to_csv(), **BINOMIAL).size.sum() == parts["n"].sum()
    keys = BINOMIAL | {"model": "logistic", "covariates": "part"}
    assert read(parts.to_csv(), **keys).row_count == 12


def test_nothing_but_totals(refusal):
    content = text(("Total", 1, 2), ("Overall", 1, 2))
    assert "every row is a total" in refusal(content, total_row="drop", **BINOMIAL)
