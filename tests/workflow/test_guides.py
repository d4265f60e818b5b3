"""Each guide is followed as written, and its tables are held to the files that result."""

import math
import re
import subprocess
from pathlib import Path

import pytest
import yaml

GUIDES = sorted((Path(__file__).parents[2] / "docs/guides").glob("*.md"))
LABELS = ("factor", "group", "parameter")
EFFECTIVE_DRAWS = 2000  # at least, as test_examples.py requires of Stan
IMPORTANCE_ERROR = 0.007  # in posterior sds: what the analytic route of formulas aims for
SLOW = ("hospitals", "nested-and-crossed")


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", page, re.S)[1]


def cells(line):
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]


def quoted_tables(page):
    """Each table that follows the name of a result file, as that name and rows of cells."""
    for name, text in re.findall(r"`results/([^`]+\.csv)`:\n\n((?:\|.*\n)+)", page):
        header, _, *rows = map(cells, text.splitlines())
        yield name, [dict(zip(header, row, strict=True)) for row in rows]


def standard_error(column, row, has_formula):
    """Of a figure from draws. One from the analytic route is exact, but for formulas."""
    if column in ("p_highest", "p_best", "p_beats_baseline"):
        return math.sqrt(max(row[column] * (1 - row[column]), 1e-3) / EFFECTIVE_DRAWS)
    if column == "expected_loss":
        return math.sqrt(2 / EFFECTIVE_DRAWS) * row["sd"]
    if column.startswith("vs_baseline_q"):  # a normal's 2.5% point has 2.7 times the mean's error
        return 2.7 * math.sqrt(2 / EFFECTIVE_DRAWS) * row["sd"]
    if column == "lift_q50":  # a median has 1.25 times the mean's error
        return 1.25 * math.sqrt(2 / EFFECTIVE_DRAWS) * (1 + row[column]) * row["sd"] / row["mean"]
    if row["parameter"] == "observation" and column.startswith("q"):
        return 2.7 * row["sd"] / math.sqrt(10 * EFFECTIVE_DRAWS)  # each draw is used ten times
    if has_formula and column in ("mean", "q50"):
        return IMPORTANCE_ERROR * row["sd"]
    if has_formula and column in ("q2.5", "q97.5"):
        # A tail's length sets its quantile's error. A normal's is 1.29 sds from the quartile.
        length = abs(row[column] - row["q25" if column == "q2.5" else "q75"])
        return IMPORTANCE_ERROR * 2.7 * length / 1.29
    return 0


@pytest.mark.parametrize(
    "guide",
    [pytest.param(path, marks=[pytest.mark.system] * (path.stem in SLOW)) for path in GUIDES],
    ids=lambda path: path.stem,
)
def test_a_guide_gives_the_figures_that_it_quotes(project, guide):
    page = guide.read_text("utf-8")
    subprocess.run([project.python, "-c", block(page, "python")], cwd=project.folder, check=True)
    config = re.search(r"`snakemake --configfile (\S+)`", page)[1]
    (project / config).write_text(block(page, "yaml"), "utf-8")
    tables = list(quoted_tables(page))
    of_figures = re.findall(r"^\| (?:factor|group|parameter) \|.*\n\|---", page, re.M)
    assert len(tables) == len(of_figures) > 0
    project.run(*{f"results/{name}" for name, _ in tables}, "--configfile", config)

    for name, rows in tables:
        written = project.table(name)
        has_formula = (
            "formula" in yaml.safe_load(block(page, "yaml"))["analyses"][name.split("/")[0]]
        )
        for quoted in rows:
            labels = [column for column in LABELS if column in quoted]
            (at,) = written.index[(written[labels] == [quoted[c] for c in labels]).all(axis=1)]
            row = written.loc[at]
            for column in quoted.keys() - labels:
                cell, where = quoted[column], (name, quoted, column, row[column])
                if cell == "" or column == "stands_out":
                    assert row.fillna("")[column] == cell, where
                    continue
                rounding = 0.5 * 10.0 ** -len(cell.partition(".")[2])
                error = abs(float(cell.replace("−", "-")) - row[column])
                assert error <= rounding + 4 * standard_error(column, row, has_formula), where
    if guide.stem == "hospitals":
        adjusted = project.table("adjusted/groups.csv")
        assert set(adjusted["group"][adjusted["stands_out"].notna()]) == {"H07"}
