import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pytest
import yaml
from filelock import FileLock

ROOT = Path(__file__).parents[2]
WORKFLOW = ("Snakefile", "rules", "scripts", "stan", "profiles", "config", "data")
PATIENCE = 900  # seconds, after which a run has hung


@dataclass
class Project:
    """A copy of the checkout, whose files a test may edit, and Snakemake run in it."""

    folder: Path
    environment: dict = field(default_factory=dict)
    python: str = sys.executable
    command: tuple = ("-m", "snakemake")

    def __truediv__(self, name):
        return self.folder / name

    def configure(self, change):
        config = yaml.safe_load((self / "config/config.yaml").read_text("utf-8"))
        change(config)
        (self / "config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")

    def only(self, *names):
        self.configure(lambda c: c.update(analyses={name: c["analyses"][name] for name in names}))

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [self.python, *self.command, *arguments],
            cwd=self.folder,
            env={**os.environ, "PYTHONPATH": str(self / "scripts"), **self.environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
            **options,
        )

    def finish(self, process, succeeds=True):
        """The run's output, in which there is never a traceback."""
        try:
            output = process.communicate(timeout=PATIENCE)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        assert (process.returncode == 0) == succeeds, output
        assert "Traceback" not in output, output
        return output

    def run(self, *arguments, succeeds=True, **options):
        return self.finish(self.start(*arguments, **options), succeeds)

    def planned(self, *arguments):
        """The jobs that would run, as {analysis or None: rules}. `compile` comes with `sample`."""
        jobs = {}
        blocks = re.findall(
            r"^(?:local)?rule (\w+):\n((?: .*\n)+)", self.run(*arguments, "--dry-run"), re.M
        )
        for rule, details in blocks:
            subject = re.search(r"wildcards: \w+=([^,\n]+)", details)
            if not rule.endswith("compile"):
                jobs.setdefault(subject and subject[1], set()).add(rule)
        return jobs

    def executed(self):
        """The rule of each job of the latest run, from Snakemake's log."""
        log = max((self / ".snakemake/log").iterdir()).read_text("utf-8")
        return re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):$", log, re.M)

    @staticmethod
    def wait_until(process, condition, pause=0.002):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert process.poll() is None, process.communicate()[0]
            assert time.monotonic() < deadline
            time.sleep(pause)
        return found

    def kill_when(self, condition, *arguments):
        """Kill a run and all its jobs as a power cut would, then do what the next run asks."""
        process = self.start(*arguments)
        try:
            self.wait_until(process, condition)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
        assert "--unlock" in self.run(*arguments, succeeds=False)
        self.run("--unlock")

    def table(self, name):
        return pd.read_csv(self / "results" / name, converters={"group": str})

    def verification(self, analysis):
        return json.loads((self / "results" / analysis / "verification.json").read_text("utf-8"))

    def tables(self, pattern="*"):
        """The bytes of each CSV result."""
        paths = (self / "results").glob(f"{pattern}/**/*.csv")
        return {
            str(path.relative_to(self / "results")): path.read_bytes()
            for path in paths
            if not {"work", "previous"} & set(path.relative_to(self.folder).parts)
        }


def copy_checkout(folder):
    folder.mkdir(parents=True)
    for name in WORKFLOW:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy2)(ROOT / name, folder / name)
    return Project(folder)


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    return lambda: copy_checkout(tmp_path_factory.mktemp("fresh") / "project")


@pytest.fixture
def project(new_project):
    """A fresh checkout."""
    return new_project()


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """The examples, run once for all test processes, and only to be read. The checkout and its
    Python are in a folder with spaces and accents."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    folder = shared / "mes données" / "été 1"
    with FileLock(shared / "examples.lock"):
        if not (folder / "output.txt").exists():
            shutil.rmtree(folder.parent, ignore_errors=True)
            project = copy_checkout(folder)
            (folder.parent / "venv").symlink_to(sys.prefix)
            project.python = str(folder.parent / "venv/bin/python")
            (folder / "output.txt").write_text(project.run("--cores", "2"), "utf-8")
    return Project(folder)


@pytest.fixture(scope="session")
def copy_examples(examples, tmp_path_factory):
    def copy():
        folder = tmp_path_factory.mktemp("finished") / "project"
        return Project(shutil.copytree(examples.folder, folder))

    return copy


@pytest.fixture
def finished(copy_examples):
    """A checkout in which the examples have been run."""
    return copy_examples()
