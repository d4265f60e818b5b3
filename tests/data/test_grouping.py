import pytest
import yaml

from partialpool.data import find_group, grouping
from partialpool.errors import UserError

NORMAL = {"model": "normal", "outcome": "y"}
NESTED = {"model": "binomial", "group": ["p", "g"], "successes": "y"}


def lines(labels):
    return "g,y\n" + "".join(f"{label},{at % 2}\n" for at, label in enumerate(labels))


def test_labels_come_back_as_written(read):
    labels = ("007", "7", "NA", "1e5", "null", "=1+1", "$x$", "東京", "Москва", "1.50", "Zoë")
    assert read(lines(labels), **NORMAL).labels == labels


def test_spaces_and_the_storage_of_accents_make_no_new_group(read):
    data = read(lines(["Zoë B", "A", " Zoe\u0308  B\u00a0"]), **NORMAL)
    assert (data.labels, data.group.tolist()) == (("Zoë B", "A"), [0, 1, 0])


@pytest.mark.parametrize("twin", ["ST MARY'S", "St Mary’s", "St Mary's."])
def test_near_twins_need_a_decision(read, refusal, twin):
    text = lines(["St Mary's", "B", twin])
    assert "line 4" in refusal(text, **NORMAL)
    assert read(text, label_case="merge", **NORMAL).group.tolist() == [0, 1, 0]
    assert read(text, label_case="distinct", **NORMAL).group.tolist() == [0, 1, 2]


def test_inner_labels_are_unique_only_within_a_parent(read):
    data = read("p,g,y\nN,1,1\nS,1,0\nN,2,0\nN,1,1\nS,3,1", **NESTED)
    assert (data.labels, data.parent_labels) == (("1", "1", "2", "3"), ("N", "S"))
    assert (data.parent.tolist(), data.outcome.tolist()) == ([0, 1, 0, 1], [2, 0, 0, 1])
    assert not any("arm" in note for note in data.notes)
    assert (find_group(data, ("S", 1)), find_group(data, (3,))) == (1, 3)
    with pytest.raises(UserError, match="several parents"):
        find_group(data, (1,))


def test_arms_as_the_inner_level_are_pointed_out(read):
    data = read("p,g,y\nN,drug,1\nN,placebo,0\nS,placebo,0\nS,drug,1", **NESTED)
    assert "no treatment effect" in data.notes[0]
    assert "arm: {column: g" in data.notes[0]


@pytest.mark.parametrize("label", ["007", "010", "NO", "1.10", "1e5", "12"])
def test_an_unquoted_baseline_finds_its_label(read, label):
    data = read(lines(["A", "3", label]), **NORMAL)
    assert find_group(data, (yaml.safe_load(label),)) == 2


def test_an_unquoted_baseline_that_fits_two_labels_is_refused(read):
    data = read(lines(["7", "007"]), **NORMAL)
    assert find_group(data, ("007",)) == 1
    with pytest.raises(UserError, match="in quotes"):
        find_group(data, (7,))


def test_too_few_or_too_many_groups(refusal, monkeypatch):
    assert "only one group, 'A'" in refusal(lines("AA"), **NORMAL)
    assert "column 'p': only one group" in refusal("p,g,y\nN,1,1\nN,2,0", **NESTED)
    monkeypatch.setattr(grouping, "MAX_GROUPS", 2)
    assert "3 groups, and the limit is 2" in refusal(lines("ABC"), **NORMAL)
