from pathlib import Path

import pytest

from partialpool.config import load_config
from partialpool.config.files import read_config_file
from partialpool.config.values import nearest
from partialpool.errors import UserError


@pytest.fixture
def read(tmp_path):
    def run(content):
        path = tmp_path / "config.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_config_file(path)

    return run


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "analyses:\n  a: {}\n  b: {}\n  a: {}\n",
            "line 4: 'a' is written twice, here and on line 2",
        ),
        ("analyses:\n  a:\n    group: x\n    'group': y\n", "line 4: 'group' is written twice"),
        ("a: {b: 1,\n  b: 2}", "line 2: 'b' is written twice"),
        ("seed: 1\nanalyses:\n\ta: 1\n", "line 3: .* spaces, not tabs"),
        ("seed: 1\na: [1, 2\nb: 3\n", "line 3: .* starts on line 2"),
        ('seed: 1\ndata: "C:\\data\\x.csv"', "line 2: .* single quotes"),
        ("seed: 1\nday: 2024-02-30", "line 2: .* in quotes"),
        ("group: Région".encode("cp1252"), "UTF-8"),
        ("- a\n- b", "`key: value` pairs"),
    ],
)
def test_faults_have_their_line(read, content, words):
    with pytest.raises(UserError, match=words):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_merged_key_may_be_overridden(read, encoding):
    text = "a: &base {group: Région, n: 1}\nb: {<<: *base, n: 2}"
    assert read(text.encode(encoding))["b"] == {"group": "Région", "n": 2}


def test_paths_may_start_at_home():
    keys = {"model": "normal", "outcome": "y", "group": "g", "data": "~/d", "predict": "~/{p}"}
    analysis = load_config({"analyses": {"a": keys}}).analyses["a"]
    assert (analysis.data, analysis.predict) == (f"{Path.home()}/d", f"{Path.home()}/{{p}}")


@pytest.mark.parametrize(
    ("word", "choice", "likely"),
    [
        ("trails", "trials", True),
        ("covariate", "covariates", True),
        ("header-row", "header_row", True),
        ("weight", "sheet", False),
        ("deaths", "dates", False),
        ("cases_2023", "cases_2024", False),
        ("n", "id", False),
    ],
)
def test_only_a_likely_slip_gets_a_suggestion(word, choice, likely):
    assert nearest(word, [choice]).startswith("Did you mean") == likely


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("sampler: {draws: 1e9}", "a.sampler.draws: The limit is 1,000,000."),
        ("sampler: {chains: 1e9}", "a.sampler.chains: The limit is 100."),
        ("time_origin: 2020", "a.time_origin: This must be a date"),
        ("where: {year: []}", "a.where.year: Give at least one value."),
        ("where: {year: {from: 2020}}", "a.where.year.0: One value is needed"),
        ("missing_values: {age: [[1]]}", "a.missing_values.age.0: One value is needed"),
    ],
)
def test_values_out_of_bounds(read, keys, words):
    raw = read(f"analyses: {{a: {{model: normal, data: d, group: g, outcome: y, {keys}}}}}")
    with pytest.raises(UserError, match=words):
        load_config(raw)
