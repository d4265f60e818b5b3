"""A failure is said once and plainly, stops nothing else, and leaves no earlier answer behind."""

import html
import re

import pytest

ANSWERS = ["groups.csv", "population.csv", "results.xlsx"]
ANSWERS += ["posterior.nc", "pooling.csv", "predictions.csv"]
FAILED = {
    "eight_schools": "line 10, column 'se'",
    "rat_tumours": "effective sample size",
    "improper": "improper",
}


@pytest.fixture(scope="module")
def failed(copy_examples):
    """After a good run: a bad file, too few draws, and an improper posterior."""
    project = copy_examples()
    schools = (project / "data/eight_schools.csv").read_text()
    (project / "data/two.csv").write_text("\n".join(schools.splitlines()[:3]))
    (project / "data/eight_schools.csv").write_text(schools + "I,3,-12\n")

    def spoil(config):
        analyses = config["analyses"]
        analyses["improper"] = {**analyses["eight_schools"], "data": "data/two.csv"}
        analyses["rat_tumours"]["sampler"] = {"draws": 10}
        analyses["simulated_lines"]["threshold"] = 0

    project.configure(spoil)
    return project, project.run(succeeds=False)


def closing(output):
    return "\n".join(output.splitlines()[-25:])


@pytest.mark.parametrize("name", FAILED)
def test_the_reason_is_in_the_report_the_json_and_the_closing_lines(failed, name):
    project, output = failed
    verification = project.verification(name)
    assert not verification["passed"]
    assert not all(check["passed"] for check in verification["checks"])
    assert any(re.search(FAILED[name], reason) for reason in verification["reasons"])
    reason = verification["reasons"][0]
    assert reason in closing(output)
    assert f"{name}: FAILED  results/{name}/report.html" in closing(output)
    page = html.unescape((project / f"results/{name}/report.html").read_text("utf-8"))
    assert reason.replace("`", "") in re.sub("<[^>]+>|`", "", page)


@pytest.mark.parametrize("name", FAILED)
def test_no_answer_is_left(failed, name):
    project, _ = failed
    assert [file for file in ANSWERS if (project / "results" / name / file).exists()] == []


def test_the_other_analyses_finish_and_the_index_lists_all(failed):
    project, output = failed
    assert "p_above_threshold" in project.table("simulated_lines/groups.csv")
    assert "simulated_lines: verified" in closing(output)
    index = (project / "results/index.html").read_text("utf-8")
    for name in [*FAILED, "simulated_lines", "clinical_trial"]:
        assert f"{name}/report.html" in index


def test_running_again_fails_again_without_fitting_again(failed):
    project, _ = failed
    output = project.run(succeeds=False)
    assert project.verification("eight_schools")["reasons"][0] in closing(output)
    assert set(re.findall(r"^(?:local)?rule (\w+):", output, re.M)) == {"publish"}


def test_a_missing_data_file_stops_the_run_before_any_job(finished):
    before = finished.tables()
    (finished / "data/rat_tumours.csv").unlink()
    finished.configure(lambda config: config.update(seed=2))
    output = finished.run(succeeds=False)
    assert "analyses.rat_tumours.data: There is no file data/rat_tumours.csv" in output
    assert "rule " not in output and finished.tables() == before


def test_an_unknown_key_stops_the_run_before_any_job(project):
    project.configure(lambda config: config["analyses"]["rat_tumours"].update(trails="rats"))
    output = project.run(succeeds=False)
    assert "rat_tumours.trails" in output and "'trials'" in output
    assert not (project / "results").exists()


def test_a_toolchain_failure_is_reported_and_tried_again(finished):
    finished.only("eight_schools")
    own = finished / "my cmdstan"
    finished.configure(lambda config: config.update(cmdstan=str(own)))
    output = finished.run(succeeds=False)
    assert f"{own} is not a built CmdStan" in closing(output)
    assert not (finished / "results/eight_schools/groups.csv").exists()
    assert "cmdstan" in finished.planned()[None]
    assert "sample" in finished.planned()["eight_schools"]


def test_a_crash_is_not_kept_as_the_result(finished):
    finished.only("eight_schools")
    module = finished / "scripts/partialpool/inference/verification.py"
    module.write_text(
        module.read_text("utf-8")
        + "\nimport os\nif 'ACCIDENT' in os.environ:\n    verify = lambda *_: 1 / 0\n",
        "utf-8",
    )
    finished.environment = {"ACCIDENT": "1"}
    output = finished.run("results/eight_schools/verification.json", succeeds=False)
    assert "ZeroDivisionError" in closing(output) and "logs/verify.log" in closing(output)
    assert "Traceback" in (finished / "results/eight_schools/logs/verify.log").read_text()
    finished.environment = {}
    finished.run("results/eight_schools/verification.json")
    assert finished.verification("eight_schools")["passed"]
    assert finished.planned("results/eight_schools/verification.json") == {}
