"""What a bare `snakemake` gives for the bundled examples."""

import hashlib
import re

import arviz_base
import arviz_stats
import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
import yaml

import partialpool

NAMES = ["rat_tumours", "eight_schools", "simulated_lines", "clinical_trial", "drug_by_centre"]
SUMMARY = ["parameter", "mean", "sd", "q2.5", "q25", "q50", "q75", "q97.5"]


def open_posterior(project, name):
    return xr.open_datatree(project / f"results/{name}/posterior.nc")


@pytest.mark.parametrize("name", NAMES)
def test_each_example_is_verified_and_has_every_file(examples, name):
    verification = examples.verification(name)
    assert verification["passed"] and verification["format"] == 1
    assert {check["kind"] for check in verification["checks"]} >= {"diagnostic", "agreement"}
    assert all(check["passed"] for check in verification["checks"])
    folder = examples / "results" / name
    for file in ["report.html", "results.xlsx", "pooling.csv", "predictions.csv", "cautions.csv"]:
        assert (folder / file).stat().st_size > 0
    figures = {suffix: list((folder / "figures").glob(f"*.{suffix}")) for suffix in ("png", "pdf")}
    assert len(figures["png"]) == len(figures["pdf"]) > 0
    assert not list(folder.rglob("*.partial"))
    assert f"{name}/report.html" in (examples / "results/index.html").read_text("utf-8")
    closing = (examples / "output.txt").read_text("utf-8").splitlines()
    assert f"{name}: verified  results/{name}/report.html" in closing


@pytest.mark.parametrize("name", NAMES)
def test_stan_mixes_well_by_arviz_own_reckoning(examples, name):
    tree = open_posterior(examples, name)
    assert tree["sample_stats"]["diverging"].sum() == 0
    posterior = arviz_base.convert_to_dataset(tree)
    for variable, ess in arviz_stats.ess(posterior, method="bulk").items():
        assert ess.min() > 2000, variable
    for variable, r_hat in arviz_stats.rhat(posterior).items():
        assert r_hat.max() < 1.01, variable


@pytest.mark.parametrize("name", NAMES)
def test_the_answer_is_the_analytic_table_and_stan_has_the_same_rows(examples, name):
    for file in ("groups.csv", "population.csv"):
        analytic = examples.table(f"{name}/analytic/{file}")
        stan = examples.table(f"{name}/stan/{file}")
        assert list(analytic.columns[-8:]) == SUMMARY
        labels = list(analytic.columns[:-7])
        pd.testing.assert_frame_equal(stan[labels], analytic[labels])
        assert list(stan.columns) == list(analytic.columns)
        assert not np.array_equal(stan["q50"], analytic["q50"])
        pd.testing.assert_frame_equal(examples.table(f"{name}/{file}")[analytic.columns], analytic)


@pytest.mark.parametrize("name", NAMES)
def test_the_call_gives_the_workflows_tables_from_the_same_seed(examples, name, monkeypatch):
    monkeypatch.chdir(examples.folder)
    config = yaml.safe_load((examples / "config/config.yaml").read_text("utf-8"))
    fit = partialpool.fit(**config["analyses"][name], seed=config["seed"])
    for table in ("groups", "population", "effects", "pooling", "predictions", "cautions"):
        written = (examples / f"results/{name}/{table}.csv").read_text("utf-8")
        assert getattr(fit, table).to_csv(index=False) == written, table
    xr.testing.assert_equal(fit.posterior, open_posterior(examples, name))
    assert fit.verification == examples.verification(name)


def test_the_delivered_numbers_are_the_textbook_ones(examples):
    rats = examples.table("rat_tumours/groups.csv").set_index("group")
    assert rats.loc["71", "mean"] == pytest.approx(0.21086, abs=1e-5)
    schools = examples.table("eight_schools/population.csv").set_index("parameter")
    assert schools.loc["tau", "mean"] == pytest.approx(6.5755, abs=1e-4)


def test_verification_says_how_to_repeat_the_fit(examples):
    verification = examples.verification("rat_tumours")
    digest = hashlib.sha256((examples / "data/rat_tumours.csv").read_bytes()).hexdigest()
    assert verification["input"] == {"file": "data/rat_tumours.csv", "sha256": digest}
    assert verification["priors"] == {"rate": "beta(1, 1)", "concentration": "power(-1.5)"}
    assert verification["seed"] == 1 and verification["sampler"]["chains"] == 4
    assert re.fullmatch(r"2\.\d+\.\d+", verification["versions"]["cmdstan"])


def test_the_workbook_holds_the_tables_with_labels_as_text(examples):
    groups = examples.table("rat_tumours/groups.csv")
    header, *rows = openpyxl.load_workbook(examples / "results/rat_tumours/results.xlsx")["groups"]
    assert [cell.value for cell in header] == list(groups.columns)
    assert [row[0].value for row in rows] == list(groups["group"])
    assert [row[2].value for row in rows] == pytest.approx(list(groups["mean"]), rel=1e-12)


def test_cautions_are_published_with_their_codes(examples):
    assert (examples / "results/eight_schools/cautions.csv").read_text() == "code,message\n"
    cautions = examples.table("rat_tumours/cautions.csv")
    assert list(cautions["code"]) == ["exchangeability"]
    sheet = pd.read_excel(
        examples / "results/rat_tumours/results.xlsx", "cautions", engine="openpyxl"
    )
    pd.testing.assert_frame_equal(sheet, cautions)


def test_simulated_data_read_back_as_a_file_give_the_same_answer(finished):
    def read_the_file(config):
        trial = config["analyses"]["clinical_trial"]
        columns = {key: value for key, value in trial.items() if key != "simulate"}
        config["analyses"]["again"] = {
            **columns,
            "data": "results/clinical_trial/simulated/data.csv",
        }

    finished.configure(read_the_file)
    finished.run("results/again/analytic/groups.csv")
    assert finished.executed() == ["ingest", "analytic"]
    again = finished.table("again/analytic/groups.csv")
    pd.testing.assert_frame_equal(again, finished.table("clinical_trial/analytic/groups.csv"))
    truth = finished.table("clinical_trial/simulated/truth.csv")
    assert truth.set_index("parameter").loc["tau", "value"] == 0.5
    assert list(truth.query("parameter == 'theta'")["group"]) == list(again["group"])


def test_one_core_and_fewer_analyses_give_the_same_tables(examples, project):
    project.only("simulated_lines", "rat_tumours")
    names = ("rat_tumours", "simulated_lines")
    project.run(
        *(f"results/{name}/{file}" for name in names for file in ("pooling.csv", "cautions.csv")),
        "--cores",
        "1",
    )
    assert project.tables() == examples.tables(names[0]) | examples.tables(names[1])


def test_a_second_run_has_nothing_to_do(finished):
    assert "Nothing to be done" in finished.run()


def test_snakemake_builds_its_own_report_of_the_results(finished):
    finished.run("--report", "bundle.html")
    bundle = (finished / "bundle.html").read_text("utf-8")
    for expected in ["report.html", "groups.csv", ".png", *NAMES]:
        assert expected in bundle


def test_a_config_file_replaces_the_examples(project):
    (project / "mine.yaml").write_text(
        "analyses:\n  mine: {model: normal, data: data/eight_schools.csv, group: school,"
        " outcome: effect, se: se}\n"
    )
    assert set(project.planned("--configfile", "mine.yaml")) == {None, "mine"}
