"""Each kind of change reruns what depends on it, and nothing else."""

import os
import re
import shutil

import pytest
import xarray as xr

from partialpool.sampler.toolchain.sources import program_files

PROGRAMS = {
    "rat_tumours": "binomial",
    "eight_schools": "normal",
    "simulated_lines": "regression",
    "clinical_trial": "nested_binomial",
    "drug_by_centre": "multilevel",
}
PAGES = {"figures", "report"}
DECISIONS = {"decide", "publish", "workbook"} | PAGES
VERDICT = {"verify", "posterior", "pooling", "findings", "publish_findings"} | DECISIONS
FIT = {"sample", "analytic"} | VERDICT
CLOSING = {None: {"index", "all"}}


def append_comment(path):
    comment = {".py": "#", ".stan": "//", ".stanfunctions": "//"}.get(path.suffix, "")
    path.write_text(f"{path.read_text('utf-8')}\n{comment} edited\n", "utf-8")


def for_all(rules):
    return dict.fromkeys(PROGRAMS, rules) | CLOSING


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ({"priors": {"mu": "flat", "tau": "cauchy(0, 5)"}}, FIT),
        ({"seed": 2}, FIT),
        ({"sampler": {"adapt_delta": 0.95}}, {"sample"} | VERDICT),
        ({"threshold": 5}, DECISIONS),
        ({"label_case": "merge"}, {"ingest"} | FIT),
    ],
    ids=["prior", "seed", "sampler", "threshold", "reading"],
)
def test_a_changed_key(finished, change, rules):
    finished.configure(lambda config: config["analyses"]["eight_schools"].update(change))
    assert finished.planned() == {"eight_schools": rules} | CLOSING


def test_the_top_level_seed_simulates_again_but_reads_no_file(finished):
    finished.configure(lambda config: config.update(seed=2))
    simulated = dict.fromkeys(
        ["simulated_lines", "clinical_trial", "drug_by_centre"], {"simulate"} | FIT
    )
    assert finished.planned() == for_all(FIT) | simulated


def test_a_changed_data_file_even_if_it_is_older(finished):
    data = finished / "data/eight_schools.csv"
    data.write_text(data.read_text() + "I,3,12\n")
    os.utime(data, (0, 0))
    assert finished.planned() == {"eight_schools": {"ingest"} | FIT} | CLOSING


@pytest.mark.parametrize("arguments", [(), ("--rerun-triggers", "mtime")], ids=["plain", "mtime"])
def test_a_copy_without_snakemakes_records_reruns_only_what_has_changed(finished, arguments):
    shutil.rmtree(finished / ".snakemake")
    for age, path in enumerate(sorted((finished / "results").rglob("*"))):
        os.utime(path, (0, 10**9 - age))  # as a copy in that order would leave them
    finished.configure(
        lambda c: c["analyses"]["eight_schools"]["priors"].update(tau="cauchy(0, 5)")
    )
    with (finished / "data/rat_tumours.csv").open("a") as file:
        file.write("72,3,20\n")
    (finished / "results/simulated_lines/report.html").unlink()
    changed = {"eight_schools": FIT, "rat_tumours": {"ingest"} | FIT, "simulated_lines": {"report"}}
    assert finished.planned(*arguments) == changed | CLOSING


def test_new_ranks_hide_no_other_outdated_step(finished):
    finished.configure(lambda config: config["analyses"]["eight_schools"].update(threshold=5))
    append_comment(finished / "scripts/partialpool/sampler/posterior_file.py")
    assert finished.planned()["eight_schools"] == DECISIONS | {"posterior"}


def test_draws_that_verify_makes_afresh_are_the_ones_delivered(finished):
    module = finished / "scripts/partialpool/verify/second_opinion.py"
    module.write_text(f"{module.read_text('utf-8')}\ndoubts = lambda found: found.checks[-2:-1]\n")
    finished.run("results/eight_schools/posterior.nc")
    verification = finished.verification("eight_schools")
    assert verification["passed"] and "afresh" in verification["notes"][0]
    assert verification["sampler"]["sampled_afresh"] and verification["sampler"]["draws"] == 10_000
    with xr.open_datatree(finished / "results/eight_schools/posterior.nc") as tree:
        assert tree["posterior"].sizes["draw"] == 10_000


def test_deleted_work_is_made_again(finished):
    shutil.rmtree(finished / "results/eight_schools/work")
    assert finished.planned() == {"eight_schools": {"ingest"} | FIT} | CLOSING


def test_files_saved_again_without_a_change(finished):
    for name in ["data/eight_schools.csv", "stan/normal.stan", "scripts/partialpool/api.py"]:
        (finished / name).touch()
    finished.configure(lambda config: None)
    assert finished.planned() == {}


def test_a_changed_stan_program(finished):
    append_comment(finished / "stan/binomial.stan")
    expected = {"rat_tumours": {"sample"} | VERDICT}
    assert finished.planned() == expected | CLOSING


def test_a_changed_include_reruns_only_the_programs_that_use_it(finished):
    used = {
        name: set(program_files(finished / f"stan/{program}.stan").values())
        for name, program in PROGRAMS.items()
    }
    include = min(used["rat_tumours"] & used["clinical_trial"] - used["eight_schools"])
    append_comment(include)
    # Its rows could have several estimates under a label, which call for the formulas' program.
    used["eight_schools"] |= set(program_files(finished / "stan/multilevel.stan").values())
    assert any(include not in files for files in used.values())
    expected = {name: {"sample"} | VERDICT for name in PROGRAMS if include in used[name]}
    assert finished.planned() == expected | CLOSING


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("verify/agreement.py", for_all(VERDICT)),
        (
            "sampler/posterior_file.py",
            {name: {"posterior"} for name in PROGRAMS} | {None: {"all"}},
        ),
        ("launcher.py", {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_changed_library_module(finished, module, expected):
    append_comment(finished / "scripts/partialpool" / module)
    assert finished.planned() == expected


def test_an_edited_engine_refits_only_its_own_analyses(finished):
    append_comment(finished / "scripts/partialpool/engines/latent/nested_beta.py")
    planned = finished.planned()
    assert planned.pop("clinical_trial") == {"simulate"} | FIT
    # Later steps import every engine.
    assert not set().union(*planned.values()) & {"ingest", "sample", "analytic", "verify"}


def test_an_edited_figure_does_not_resample(finished):
    append_comment(next((finished / "scripts/partialpool/figures").glob("*forest*.py")))
    assert finished.planned() == for_all(PAGES)


def test_an_edited_template_draws_nothing(finished):
    append_comment(min((finished / "scripts/partialpool/report").rglob("*.html*")))
    assert finished.planned() == for_all({"report"})


def test_an_added_analysis_leaves_the_others_alone(finished):
    finished.configure(lambda c: c["analyses"].update(added=c["analyses"]["eight_schools"]))
    assert finished.planned() == {"added": {"ingest"} | FIT} | CLOSING


def test_a_single_target_removes_the_answers_that_it_outdates(finished):
    finished.configure(lambda config: config["analyses"]["eight_schools"].update(seed=2))
    output = finished.run("results/eight_schools/analytic/groups.csv")
    assert re.search("^eight_schools: not yet verified$", output, re.M)
    left = {path.name for path in (finished / "results/eight_schools").iterdir()}
    assert left == {"analytic", "stan", "logs", "work", "previous", ".made"}
    assert finished.planned() == {"eight_schools": {"sample"} | VERDICT} | CLOSING
