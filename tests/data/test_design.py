import pytest

KEYS = {"model": "normal", "outcome": "y"}


def with_column(cells):
    return "g,y,k\n" + "".join(f"{at % 2},1,{cell}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "keys", "reference", "levels"),
    [
        (["c", "a", "B"], {}, "a", ["B", "c"]),
        (["B", "c", "a", "NA"], {}, "a", ["B", "c"]),
        (["c", "a", "B"], {"reference": {"k": "c"}}, "c", ["a", "B"]),
        (["yes", "no"], {"reference": {"k": True}}, "yes", ["no"]),
        (["10", "9", "2"], {"categorical": "k"}, "2", ["9", "10"]),
        (["0", "1", "3+"] * 3, {}, "0", ["1", "3+"]),
        (["-", "+"], {}, "+", ["-"]),
        (["NA", "EU"], {"missing_values": []}, "EU", ["NA"]),
    ],
)
def test_categories(read, cells, keys, reference, levels):
    data = read(with_column(cells), covariates="k", **KEYS, **keys)
    assert [covariate.level for covariate in data.covariates] == levels
    for covariate in data.covariates:
        assert (covariate.reference, covariate.centre) == (reference, 0)
        assert covariate.values.tolist() == [
            cell == covariate.level for cell in cells[: data.row_count]
        ]


def test_a_level_only_in_rows_left_out_is_dropped(read):
    data = read("g,y,k\nA,,a\nA,1,b\nB,2,c", covariates="k", **KEYS)
    assert [covariate.name for covariate in data.covariates] == ["k=c"]


def test_a_slip_does_not_turn_numbers_into_categories(refusal):
    message = refusal(with_column(["31", "4O", "52"]), covariates="k", **KEYS)
    assert "line 3, column 'k': '4O'" in message
    assert "`categorical`" in message


def test_centres(read):
    keys = {"model": "regression", "outcome": "y", "varying": "k"}
    assert read(with_column([1, 2, 6]), **keys).varying.centre == 3
    assert read(with_column([1, 2, 6]), center=False, **keys).varying.centre == 0


def test_summing_rows_first_leaves_the_centre_alone(read):
    keys = {"model": "logistic", "successes": "y", "covariates": "k"}
    apart = read("g,y,k\nA,1,2\nA,0,2\nA,0,2\nB,1,6", **keys)
    summed = read("g,y,n,k\nA,1,3,2\nB,1,1,6", trials="n", **keys)
    assert apart.covariates[0].centre == summed.covariates[0].centre == 3


def test_collinear_and_constant_covariates(read, refusal):
    rows = [(1, 5, 2), (2, 3, 9), (4, 4, 1), (7, 1, 3), (3, 3, 3), (0, 2, 8)]
    text = "g,y,a,b,c,d,e\n" + "".join(
        f"{a % 2},1,{1e9 + a},{b},{c},{a - 2 * c},7\n" for a, b, c in rows
    )
    assert len(read(text, covariates=list("abc"), **KEYS).covariates) == 3
    assert "'d' is collinear with 'a', 'c'," in refusal(text, covariates=list("abcd"), **KEYS)
    assert "'e': it is 7 in every row" in refusal(text, covariates=list("ae"), **KEYS)


def test_too_many_categories(refusal):
    text = with_column(f"id{at}" for at in range(102))
    assert "101 covariate columns" in refusal(text, covariates="k", categorical="k", **KEYS)
