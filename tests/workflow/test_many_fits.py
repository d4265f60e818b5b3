"""`by:` fits each value of a column separately."""

import re

import openpyxl
import pandas as pd
import pytest

import partialpool

ROWS = {
    "007": "a,3,40\nb,9,50\nc,6,45\n=1+1,12,60\n",
    "spoilt": "a,3,40\nb,90,50\nc,6,45\n",
    "clicks / day": "a,30,400\nb,41,380\nc,22,410\nd,,400\n",
}


def write_analysis(project, values):
    lines = [f"{value},{row}" for value in values for row in ROWS[value].splitlines()]
    (project / "data/{metrics}.csv").write_text("\n".join(["metric,variant,hits,visits", *lines]))
    columns = {"group": "variant", "successes": "hits", "trials": "visits", "by": "metric"}
    analysis = {"model": "binomial", "data": "data/{metrics}.csv", **columns}
    project.configure(lambda config: config.update(analyses={"metrics": analysis}))


def table(project, name):
    return pd.read_csv(project / "results/metrics" / name, converters={"metric": str})


@pytest.fixture(scope="module")
def metrics(new_project):
    project = new_project()
    write_analysis(project, ROWS)
    return project, project.run("--cores", "2", succeeds=False)


def test_the_good_values_are_delivered_in_combined_tables(metrics):
    project, _ = metrics
    for name in ["groups.csv", "population.csv", "pooling.csv", "predictions.csv"]:
        assert table(project, name).columns[0] == "metric"
        assert list(table(project, name)["metric"].unique()) == ["007", "clicks / day"]
    files = sorted(path.name for path in (project / "results/metrics/posteriors").glob("*.nc"))
    assert files == ["1-007.nc", "3-clicks_day.nc"]


def test_each_value_has_its_verdict(metrics):
    project, output = metrics
    verification = project.verification("metrics")
    assert not verification["passed"]
    verdicts = {fit["value"]: fit["passed"] for fit in verification["fits"]}
    assert verdicts == {"007": True, "spoilt": False, "clicks / day": True}
    closing = "\n".join(output.splitlines())
    assert "metrics: FAILED for 1 of 3 values  results/metrics/report.html" in closing
    assert "[spoilt] " in closing and "Note: [clicks / day] " in closing
    report = (project / "results/metrics/report.html").read_text("utf-8")
    assert all(value in report for value in ROWS)
    assert "metrics/report.html" in (project / "results/index.html").read_text("utf-8")


def test_running_again_still_fails(metrics):
    assert "[spoilt] " in metrics[0].run(succeeds=False)


def test_labels_stay_text_in_the_workbook(metrics):
    book = openpyxl.load_workbook(metrics[0] / "results/metrics/results.xlsx")
    cells = [cell for row in book["groups"].iter_rows(max_col=2) for cell in row]
    assert {"007", "=1+1"} <= {cell.value for cell in cells}
    assert {cell.data_type for cell in cells} == {"s"}
    assert [row[1] for row in book["verdicts"].values] == ["passed", True, False, True]


def test_a_value_is_fitted_alike_whatever_the_other_values_and_the_cores(metrics, project):
    write_analysis(project, ["clicks / day"])
    project.run("results/metrics/groups.csv", "--cores", "1")
    for name in ["groups.csv", "stan/groups.csv"]:
        among_others = table(metrics[0], name).query("metric == 'clicks / day'")
        pd.testing.assert_frame_equal(
            table(project, name), among_others.reset_index(drop=True), check_exact=True
        )


def test_a_values_own_report_is_a_target(metrics):
    project, _ = metrics
    assert "reports/1-007.html" in (project / "results/metrics/report.html").read_text("utf-8")
    names = ("1-007", "spoilt", "absent")
    output = project.run(*(f"results/metrics/reports/{n}.html" for n in names), succeeds=False)
    assert set(project.executed()) == {"value_report"}
    assert "No single value is named 'absent'" in output
    good, bad = (
        (project / f"results/metrics/reports/{n}.html").read_text("utf-8") for n in names[:2]
    )
    assert "“metric” is “007”" in good and 'id="figure-forest"' in good
    assert "There is no answer" in bad


@pytest.mark.system
def test_several_columns_in_batches_from_a_folder_give_the_tables_of_the_call(project):
    rows = pd.DataFrame({"variant": list("abc") * 4, "hits": range(3, 15), "visits": 50})
    rows["year"], rows["site"] = [2023] * 6 + [2024] * 6, (["N"] * 3 + ["S / E"] * 3) * 2
    (project / "parts").mkdir()
    for year, part in rows.groupby("year"):
        part.to_parquet(project / f"parts/{year}.parquet")
    keys = {"model": "binomial", "group": "variant", "successes": "hits", "trials": "visits"}
    keys |= {"by": ["year", "site"], "sampler": {"draws": 1000}}
    project.configure(lambda config: config.update(analyses={"ab": keys | {"data": "parts"}}))
    project.run("results/ab/groups.csv")
    assert project.executed().count("batch") == 2 * 4  # two batches, and no check of the model
    project.run()
    fit = partialpool.fit(rows, **keys)
    for name in ("groups", "population", "effects", "pooling", "predictions", "cautions"):
        written = (project / f"results/ab/{name}.csv").read_text("utf-8")
        assert written.startswith("year,site,") and written == getattr(fit, name).to_csv(
            index=False
        )
    assert project.verification("ab")["fits"][3]["values"] == {"year": "2024", "site": "S / E"}
    assert (project / "results/ab/posteriors/4-2024_S_E.nc").exists()
    assert project.planned() == {}

    project.configure(lambda config: config["analyses"]["ab"].update(threshold=0.2))
    assert set(re.findall(r"step=(\w+)", project.run("--dry-run"))) == {"decide"}
    rows[:6].assign(hits=5).to_parquet(project / "parts/2023.parquet")
    assert "ab: ingest is outdated" in project.run("--dry-run")
