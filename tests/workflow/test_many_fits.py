"""`by:` fits each value of a column separately."""

import openpyxl
import pandas as pd
import pytest

ROWS = {
    "007": "a,3,40\nb,9,50\nc,6,45\n=1+1,12,60\n",
    "spoilt": "a,3,40\nb,90,50\nc,6,45\n",
    "clicks / day": "a,30,400\nb,41,380\nc,22,410\nd,,400\n",
}


def write_analysis(project, values):
    lines = [f"{value},{row}" for value in values for row in ROWS[value].splitlines()]
    (project / "data/metrics.csv").write_text("\n".join(["metric,variant,hits,visits", *lines]))
    columns = {"group": "variant", "successes": "hits", "trials": "visits", "by": "metric"}
    analysis = {"model": "binomial", "data": "data/metrics.csv", **columns}
    project.configure(lambda config: config.update(analyses={"metrics": analysis}))


def table(project, name):
    return pd.read_csv(project / "results/metrics" / name, converters={"metric": str})


@pytest.fixture(scope="module")
def metrics(new_project):
    project = new_project()
    write_analysis(project, ROWS)
    return project, project.run("--cores", "2", succeeds=False)


def test_the_good_values_are_delivered_in_combined_tables(metrics):
    project, output = metrics
    assert output.count("rule sample:") == 1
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
    closing = "\n".join(output.splitlines()[-12:])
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
