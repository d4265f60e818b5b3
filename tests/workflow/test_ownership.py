"""A run removes only what a run made, and keeps the last verified results until there are new."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RELEASE = "18a378e"
ANSWER = "results/eight_schools/groups.csv"


def contents(folder):
    paths = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.fixture
def schools(finished):
    finished.only("eight_schools")
    return finished


def change(project, **keys):
    project.configure(lambda config: config["analyses"]["eight_schools"].update(keys))


def test_a_failed_rerun_keeps_the_users_files_and_the_last_verified_results(schools):
    folder = schools / "results/eight_schools"
    before = contents(folder)
    mine = [folder / name for name in ("figures/mine.png", "stan/mine.R", "simulated/data.csv")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")

    for wrong in ("efect", "effekt"):  # the second failure must not displace them
        change(schools, outcome=wrong)
        output = schools.run(succeeds=False)
        assert "The last verified results are in results/eight_schools/previous." in output
        assert not (folder / "groups.csv").exists()
        kept = contents(folder / "previous")
        assert {"groups.csv", "posterior.nc", "report.html", "figures/forest.png"} <= set(kept)
        assert kept.items() <= before.items()

    change(schools, outcome="effect")
    schools.run()
    assert (folder / "groups.csv").read_bytes() == before["groups.csv"]
    assert not (folder / "previous").exists()
    assert [path.read_text() for path in mine] == ["mine"] * 3


def test_another_config_with_the_same_name_leaves_the_first_results_in_previous(schools):
    first = (schools / ANSWER).read_bytes()
    (schools / "other.yaml").write_text(
        "analyses:\n  eight_schools: {model: normal, data: data/eight_schools.csv, group: school,"
        " outcome: effect, se: se}\n"
    )
    schools.run("--configfile", "other.yaml")
    assert (schools / ANSWER).read_bytes() != first
    assert (schools / "results/eight_schools/previous/groups.csv").read_bytes() == first


def test_a_result_that_the_user_has_edited_stops_the_rerun(schools):
    workbook = schools / "results/eight_schools/results.xlsx"
    workbook.write_text("my notes")
    before = schools.tables()
    assert schools.planned() == {None: {"index", "all"}}  # the index lists fewer analyses now
    change(schools, seed=2)
    output = schools.run(succeeds=False)
    assert "would replace or remove results/eight_schools/results.xlsx" in output
    assert workbook.read_text() == "my notes" and schools.tables() == before
    workbook.rename(workbook.with_name("notes.xlsx"))
    schools.run(ANSWER)
    assert schools.verification("eight_schools")["seed"] == 2


def test_a_users_file_in_the_place_of_a_result_stays(project):
    mine = project / "results/simulated_lines/simulated/data.csv"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    output = project.run("results/simulated_lines/simulated/truth.csv", succeeds=False)
    assert "which a run did not write" in output and mine.read_text() == "mine"


def test_a_failed_job_leaves_the_users_figures(schools):
    folder = schools / "results/eight_schools/figures"
    (folder / "forest.png").write_text("retouched")
    (folder / "mine.png").write_text("mine")
    before = contents(folder)
    output = schools.run("results/eight_schools/figures", "--force", succeeds=False)
    assert "figures/forest.png" in output and contents(folder) == before


def test_an_analysis_may_read_the_rows_that_it_once_simulated(finished):
    path = "results/clinical_trial/simulated/data.csv"
    rows, simulated = (finished / path).read_bytes(), finished.tables("clinical_trial")

    def read_the_file(config):
        del config["analyses"]["clinical_trial"]["simulate"]
        config["analyses"]["clinical_trial"]["data"] = path

    finished.configure(read_the_file)
    finished.run("results/clinical_trial/analytic/groups.csv")
    assert (finished / path).read_bytes() == rows
    name = "clinical_trial/analytic/groups.csv"
    assert finished.tables()[name] == simulated[name]


def test_a_ledger_cannot_lead_a_run_out_of_its_folder(schools):
    entry = schools / "results/eight_schools/.made/analytic.json"
    content = json.loads(entry.read_text())
    digest = schools.verification("eight_schools")["input"]["sha256"]
    shutil.copy(schools / "data/eight_schools.csv", schools / "mine.csv")
    content["files"] |= {"../../mine.csv": digest, str(schools / "mine.csv"): digest}
    entry.write_text(json.dumps(content))
    change(schools, seed=2)
    schools.run("results/eight_schools/analytic/groups.csv")
    assert (schools / "mine.csv").exists()


def test_the_results_of_the_first_release_are_brought_up_to_date(project, examples, tmp_path):
    """The release makes its own files, as far as they need no Stan program of its day."""
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    (tmp_path / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", tmp_path / "release"], input=archive, check=True)
    project.only("eight_schools")
    project.environment = {"PYTHONPATH": str(tmp_path / "release/scripts")}
    project.run("results/eight_schools/analytic/groups.csv", "-s", tmp_path / "release/Snakefile")
    folder = project / "results/eight_schools"
    for name in ("groups.csv", "work/decide/groups.csv", "report.html", "figures/forest.png"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("old")
    (folder / "figures/mine.png").write_text("mine")
    for pickled in folder.rglob("*.pickle"):
        pickled.write_text("must not be read")

    project.environment = {}
    project.run()
    assert project.tables() == examples.tables("eight_schools")
    assert b"old" not in contents(folder).values() and not list(folder.rglob("*.pickle"))
    assert (folder / "figures/mine.png").read_text() == "mine"
    assert project.planned() == {}
