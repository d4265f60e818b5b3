"""A failure is said once and plainly, stops nothing else, and leaves no earlier answer behind."""

import html
import re

import pytest

ANSWERS = ["groups.csv", "population.csv", "results.xlsx"]
ANSWERS += ["posterior.nc", "pooling.csv", "predictions.csv", "cautions.csv", "effects.csv"]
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
    (project / "data/eight_schools.csv").write_text(schools + "I,3,-12345\n")

    def spoil(config):
        analyses = config["analyses"]
        analyses["improper"] = {**analyses["eight_schools"], "data": "data/two.csv"}
        analyses["eight_schools"]["data"] = str(project / "data/eight_schools.csv")
        analyses["rat_tumours"]["sampler"] = {"draws": 10}
        analyses["simulated_lines"]["threshold"] = 0

    project.configure(spoil)
    return project, project.run(succeeds=False)


def closing(output):
    return output.partition("\n\n")[2]


@pytest.mark.parametrize("name", FAILED)
def test_the_reason_is_in_the_report_the_json_and_the_closing_lines(failed, name):
    project, output = failed
    verification = project.verification(name)
    assert not verification["passed"]
    assert not all(check["passed"] for check in verification["checks"])
    assert any(re.search(FAILED[name], reason) for reason in verification["reasons"])
    reason = verification["reasons"][0]
    assert re.search(FAILED[name], closing(output))
    assert f"{name}: FAILED  results/{name}/report.html" in closing(output)
    page = html.unescape((project / f"results/{name}/report.html").read_text("utf-8"))
    assert reason.replace("`", "") in re.sub("<[^>]+>|`", "", page)


@pytest.mark.parametrize("name", FAILED)
def test_no_answer_is_left(failed, name):
    project, _ = failed
    assert [file for file in ANSWERS if (project / "results" / name / file).exists()] == []


def test_what_is_mailed_has_no_rows_contents_and_no_absolute_path(failed):
    project, output = failed
    assert "-12345" in closing(output)
    assert "-12345" in (project / "results/eight_schools/logs/ingest.log").read_text("utf-8")
    for name in ("index.html", "eight_schools/report.html", "eight_schools/verification.json"):
        text = (project / "results" / name).read_text("utf-8")
        assert "-12345" not in text and str(project.folder.parent) not in text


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
    assert FAILED["eight_schools"] in closing(output)
    assert set(project.executed()) == {"publish", "index"}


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
    assert str(own) not in (finished / "results/eight_schools/report.html").read_text("utf-8")
    assert "sample" in finished.planned()["eight_schools"]


def test_a_crash_is_not_kept_as_the_result(finished):
    finished.only("eight_schools")
    module = finished / "scripts/partialpool/verify/agreement.py"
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


def test_a_bad_predict_file_keeps_the_answer_and_says_that_the_checks_are_missing(finished):
    finished.only("eight_schools")
    folder = finished / "results/eight_schools"
    before = {name: (folder / name).read_bytes() for name in ("groups.csv", "predictions.csv")}
    (finished / "cases.csv").write_text("school,se\nA,-1\n")
    finished.configure(lambda c: c["analyses"]["eight_schools"].update(predict="cases.csv"))
    output = finished.run(succeeds=False)
    assert "verified, but the step `findings` FAILED" in output and "cases.csv, line 2" in output
    assert (folder / "groups.csv").read_bytes() == before["groups.csv"]
    assert (folder / "previous/predictions.csv").read_bytes() == before["predictions.csv"]
    assert not (folder / "predictions.csv").exists() and (folder / "results.xlsx").exists()
    assert list(finished.table("eight_schools/cautions.csv")["code"]) == ["incomplete"]
    assert "Verified, but incomplete" in (folder / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("module", "function", "verdict", "missing"),
    [
        ("decisions/columns.py", "decide", "FAILED", "groups.csv"),
        ("compare/assessment.py", "assess", "verified, but the step `pooling`", "pooling.csv"),
        ("figures/drawing.py", "save", "verified, but the step `figures`", "figures/forest.png"),
        ("sampler/posterior_file.py", "write_posterior", "did not finish", "posterior.nc"),
        ("report/page.py", "write_report", "did not finish", "report.html"),
    ],
    ids=lambda value: value if "/" in value and value.endswith(".py") else "",
)
def test_a_crash_after_verification_fails_the_run(finished, module, function, verdict, missing):
    finished.only("eight_schools")
    with (finished / "scripts/partialpool" / module).open("a") as file:
        file.write(f"\n{function} = lambda *_, **__: 1 / 0\n")
    output = finished.run(succeeds=False)
    assert f"eight_schools: {verdict}" in output and "ZeroDivisionError" in output
    folder = finished / "results/eight_schools"
    assert finished.verification("eight_schools")["passed"]
    assert (folder / "groups.csv").exists() == (missing != "groups.csv")
    assert not (folder / missing).exists()
    assert finished.planned()["eight_schools"]


def test_a_job_that_is_killed_says_so(finished):
    with (finished / "scripts/partialpool/compare/assessment.py").open("a") as file:
        file.write("\nimport os\nassess = lambda *_: os.kill(os.getpid(), 9)\n")
    output = finished.run("results/eight_schools/pooling.csv", succeeds=False)
    assert "eight_schools: did not finish" in output and "runs out of memory" in output
