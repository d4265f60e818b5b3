"""The targets crosscheck, recover and calibrate."""

import pytest

MEANS = {
    "model": "normal",
    "known_sd": 2.0,
    "simulate": {"groups": 6, "size": 4, "truth": {"mu": 0, "tau": 1}},
}


def test_recover_keeps_finished_batches(project):
    recover = {"replicates": 26, "sizes": [4], "spreads": [1]}
    project.configure(lambda c: c.update(analyses={"means": MEANS}, recover=recover))
    assert "26 data sets fitted, and 0 failed" in project.run("recover")
    table = project.table("means/recovery.csv")
    assert list(table["method"]) == ["none", "complete", "empirical_bayes", "hierarchical"]
    assert (table[["rmse_mcse", "coverage", "width"]] > 0).all().all()
    assert (project / "results/means/recovery.png").read_bytes().startswith(b"\x89PNG")

    project.configure(lambda c: c["recover"].update(replicates=27))
    planned = project.run("recover", "--dry-run")
    assert "batch=1" in planned
    assert "batch=0" not in planned


@pytest.mark.system
def test_calibrate_covers_what_it_can_and_says_what_to_set_for_the_rest(project):
    rows = [f"{v},{v}{g},{g * v},{1 + g / 4}" for v in (1, 2) for g in range(5)]
    (project / "data/sites.csv").write_text("\n".join(["year,site,y,se", *rows]))
    columns = {"group": "site", "outcome": "y", "se": "se", "by": "year"}
    sites = {"model": "normal", "data": "data/sites.csv", **columns}
    project.only("eight_schools")
    assert "Remove these from `priors:`" in project.run("calibrate", succeeds=False)

    project.configure(lambda c: c["analyses"].update(means=MEANS, sites=sites))
    project.configure(lambda c: c.update(calibrate={"replicates": 10}))
    output = project.run("calibrate")
    assert "eight_schools is not calibrated" in output
    assert output.count("12 of 12 curves are inside their bands, and 0 fits failed") == 2
    means, sites = (project.table(f"{name}/calibration.csv") for name in ("means", "sites"))
    assert means["limit"].sum() + sites["limit"].sum() == pytest.approx(0.01)
    assert set(sites["group"].dropna()) == {"smallest", "median", "largest"}
    assert (sites["replicates"] == 10).all()


@pytest.mark.system
def test_crosscheck_agrees_on_the_reference_experiment_and_fails_on_a_planted_bug(project):
    project.only("simulated_lines")
    assert "Totals: agrees 2." in project.run("crosscheck")
    analytic = project.table("simulated_lines/analytic/groups.csv")
    for route in ("joint", "joint/metropolis"):
        table = project.table(f"simulated_lines/{route}/groups.csv")
        assert list(table.columns) == list(analytic.columns)
        assert project.verification(f"simulated_lines/{route}")["passed"]
    runs = project.table("simulated_lines/joint/metropolis/runs.csv")
    assert runs["acceptance_rate"].between(0.15, 0.6).all()

    rows = project / "scripts/partialpool/studies/textbook.py"
    rows.write_text(rows.read_text().replace("rows.varying.centred", "2 * rows.varying.centred"))
    assert "joint: disagrees" in project.run("crosscheck", succeeds=False)
    found = project.verification("simulated_lines/joint")
    assert (found["conclusion"], found["passed"]) == ("disagrees", False)


@pytest.mark.system
def test_a_formula_is_simulated_on_a_files_design_and_goes_through_every_study(project):
    rows = [f"s{s},i{i},{(s * i) % 5}" for s in range(12) for i in range(10)]
    design = project / "data/design.csv"
    design.write_text("\n".join(["subject,item,y", *rows]))
    planned = {
        "formula": "y ~ (1 | subject) + (1 | item)",
        "data": "data/design.csv",
        "priors": {"tau": "lognormal(-0.7, 0.3)"},
        "simulate": {"truth": {"coef": 10, "tau": 0.5, "sigma": 1}},
        "sampler": {"draws": 1000},
        "recover": {"replicates": 2, "spreads": [1]},
        "calibrate": {"replicates": 2},
    }
    project.configure(lambda c: c.update(analyses={"planned": planned}))
    output = project.run("crosscheck", "recover", "calibrate")
    assert "Totals: agrees 1." in output
    assert "2 data sets fitted, and 0 failed" in output
    assert "curves are inside their bands, and 0 fits failed" in output
    data = project.table("planned/simulated/data.csv")
    assert list(data["subject"] + "," + data["item"]) == [row.rpartition(",")[0] for row in rows]
    assert data["y"].min() > 5
    for study in ("simulated/truth", "recovery", "calibration"):
        assert set(project.table(f"planned/{study}.csv")["factor"].dropna()) == {"subject", "item"}

    design.write_text("\n".join(["subject,item,y", *rows[1:]]))
    assert project.planned("recover", "calibrate")["planned"] >= {"simulate", "recover_batch"}


def test_metropolis_is_planned_only_for_the_regression_that_it_is_written_for(project):
    nested = {"model": "regression", "simulate": {"groups": [4, 3], "size": 5}}
    project.only("simulated_lines")
    project.configure(lambda c: c["analyses"].update(nested=nested))
    planned = project.planned("crosscheck")
    assert planned["simulated_lines"] - planned["nested"] == {"metropolis"}
