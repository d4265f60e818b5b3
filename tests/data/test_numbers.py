import pytest

NORMAL = {"model": "normal", "outcome": "y"}
COUNTS = {"model": "binomial", "successes": "y", "trials": "n"}


@pytest.mark.parametrize(
    ("text", "keys", "values"),
    [
        ("g,y\nA,1.234\nB,850", {}, [1.234, 850]),
        ("g;y\nA;1.234\nB;8,5", {}, [1234, 8.5]),
        ("g;y\nA;1,234\nB;0,850", {}, [1.234, 0.85]),
        ("g;y\nA;1,234\nB;1,23,456", {}, [1234, 123456]),
        ("g;y\nA;1'234.5\nB;1E-3", {}, [1234.5, 0.001]),
        ("g;y;se\nA;1,234;0,5\nB;850;1", {"se": "se"}, [1.234, 850]),
        ("g;y\nA;1,234\nB;850", {"decimal": ","}, [1.234, 850]),
        ("g;y\nA;1,234\nB;850", {"thousands": ","}, [1234, 850]),
        ("g,y\nA,1\nB,-999\nC,?\nD,2", {"missing_values": [-999, "?"]}, [1, 2]),
        ("g,y\nA,1\nB,NA\nC,.\nD,2", {}, [1, 2]),
    ],
)
def test_marks(read, text, keys, values):
    assert read(text, **NORMAL, **keys).outcome.tolist() == values


@pytest.mark.parametrize(
    "text", ["g;y\nA;850\nB;1,234", "g\ty\nA\t850\nB\t1.234", 'g,y\nA,850\nB,"1,234"']
)
def test_an_ambiguous_mark_is_never_guessed(refusal, text):
    message = refusal(text, **NORMAL)
    assert "line 3, column 'y'" in message
    assert "`decimal:" in message


@pytest.mark.parametrize("text", ["g;y;n\nA;1;1.000\nB;2;850", 'g,y,n\nA,1,"1,000"\nB,2,850'])
def test_a_mark_in_a_count_groups_thousands(read, text):
    assert read(text, **COUNTS).size.tolist() == [1000, 850]


@pytest.mark.parametrize("cell", ["inf", "12%", "1,5", "1 2", "<5", "1.2.3", "1e999"])
def test_text_among_numbers(refusal, cell):
    assert f"line 4, column 'y': '{cell}'" in refusal(f"g;y\nA;1.5\nB;2.5\nC;{cell}", **NORMAL)


@pytest.mark.parametrize(
    ("cells", "success_value"),
    [
        ("1 0 1.0", None),
        ("TRUE false True", None),
        ("Yes no Y", None),
        ("dead alive Dead", "dead"),
        ("+ - +", "+"),
        ("no yes No", False),
        ("2 1 2", 2),
    ],
)
def test_binary_outcomes(read, cells, success_value):
    text = "g,y\nA,{}\nB,{}\nA,{}".format(*cells.split())
    data = read(text, model="binomial", successes="y", success_value=success_value)
    assert (data.outcome.tolist(), data.size.tolist()) == ([2, 0], [2, 1])


@pytest.mark.parametrize(
    ("text", "success_value", "words"),
    [
        ("A,dead\nB,alive", None, "`success_value`"),
        ("A,dead\nB,alive", "died", "Did you mean 'dead'?"),
        ("A,dead\nB,alive\nB,alive\nB,moved", "dead", "line 5, column 'y': 'moved' is a third"),
        ("A,x\nB,\nB,x", "x", "every cell is 'x' or missing"),
    ],
)
def test_unclear_binary_outcomes(refusal, text, success_value, words):
    keys = {"model": "binomial", "successes": "y", "success_value": success_value}
    assert words in refusal(f"g,y\n{text}", **keys)
