"""The `partialpool` command, and the package installed far from the checkout."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from partialpool.launcher import STARTER_FILES
from partialpool.version import VERSION

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")
LAUNCHER = [sys.executable, "-c", "from partialpool.launcher import main; main()"]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))


def call(*command, cwd=None, succeeds=True):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment["PYTHONDONTWRITEBYTECODE"] = "1"  # any new file is then partialpool's own doing
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_wheel_lists_every_starter_file():
    wheel = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert set(STARTER_FILES) <= set(wheel["only-include"])


@pytest.mark.parametrize("flag", ["--help", "--version"])
def test_help_and_version_import_nothing_heavy(flag):
    output = call(LAUNCHER[0], "-X", "importtime", *LAUNCHER[1:], flag)
    imported = {line.split("|")[-1].strip() for line in output.splitlines()}
    assert not imported & {"snakemake", "numpy", "pydantic"}
    assert ("init" if flag == "--help" else VERSION) in output


def test_init_overwrites_nothing(tmp_path):
    mine = tmp_path / "new/config/config.yaml"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    assert "kept   new/config/config.yaml" in call(*LAUNCHER, "init", "new", cwd=tmp_path)
    assert mine.read_text() == "mine"
    assert (tmp_path / "new/data/rat_tumours.csv").is_file()


def test_run_passes_arguments_through_and_says_when_there_is_no_config(tmp_path):
    assert "partialpool init" in call(*LAUNCHER, "run", cwd=tmp_path, succeeds=False)
    call(*LAUNCHER, "init", cwd=tmp_path)
    output = call(*LAUNCHER, "run", "results/rat_tumours/stan/groups.csv", "-n", cwd=tmp_path)
    assert "rule sample:" in output and "eight_schools" not in output


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.mark.system
@pytest.mark.parametrize(("source", "resolution"), [("wheel", "lowest-direct"), ("git", "highest")])
def test_installed_elsewhere_it_gives_the_examples_reports(tmp_path, source, resolution):
    """With the lowest versions that are declared, and with the newest."""
    venv = tmp_path / "my tools"
    call(UV, "venv", "--python", sys.executable, venv)
    if source == "wheel":
        call(UV, "build", "--wheel", "--out-dir", tmp_path / "dist", ROOT)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    else:
        requirement = f"partialpool @ git+{ROOT.as_uri()}"
    # The resolution applies only to what is asked for by name.
    asked = [requirement, *PYPROJECT["project"]["dependencies"], f"--resolution={resolution}"]
    call(UV, "pip", "install", "--compile-bytecode", "--python", venv / "bin/python", *asked)
    installed = files_in(venv)

    folder = tmp_path / "analyse d'été"
    call(venv / "bin/partialpool", "init", folder)
    output = call(venv / "bin/partialpool", "run", cwd=folder)
    assert output.count(": verified  results/") == 5
    assert len(list(folder.glob("results/*/report.html"))) == 5
    assert (folder / "results/index.html").is_file()
    assert files_in(venv) == installed
