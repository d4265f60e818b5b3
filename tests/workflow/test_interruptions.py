"""Runs that are killed, run out of disk, or share a cache."""

import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest

STAN_TABLE = "results/rat_tumours/stan/groups.csv"
ANSWER = "results/rat_tumours/groups.csv"


def assert_same_tables(project, examples):
    made = project.tables("rat_tumours")
    assert "rat_tumours/stan/groups.csv" in made
    assert made.items() <= examples.tables("rat_tumours").items()


def sampling_in(scratch):
    """os.walk, unlike glob, passes over a folder that is removed under it."""
    return any(name.endswith(".csv") for _, _, names in os.walk(scratch) for name in names)


@pytest.mark.system
def test_killed_while_sampling_and_again_while_writing(project, examples, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    project.environment = {"TMPDIR": str(scratch)}
    project.kill_when(lambda: sampling_in(scratch), ANSWER)
    assert not (project / STAN_TABLE).exists()
    half_written = project / "results/rat_tumours/work/publish/staged"
    project.kill_when(half_written.exists, ANSWER)
    assert not (project / ANSWER).exists()
    project.run(ANSWER)
    assert (project / ANSWER).exists()
    assert_same_tables(project, examples)


def test_ctrl_c_is_no_failure_and_leaves_nothing_behind(project, examples, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    project.environment = {"TMPDIR": str(scratch)}
    process = project.start(ANSWER)
    project.wait_until(process, lambda: sampling_in(scratch))
    os.killpg(process.pid, signal.SIGINT)
    output = project.finish(process, succeeds=False)
    assert "rat_tumours: did not finish" in output and "interrupted" in output
    assert "FAILED" not in output and not list(scratch.glob("partialpool-*"))
    project.run(ANSWER)
    assert "ingest" not in project.executed()
    assert_same_tables(project, examples)


def test_an_emptied_cache_is_filled_before_any_job_needs_it(finished, tmp_path):
    finished.environment = {"PARTIALPOOL_CACHE": str(tmp_path / "empty")}
    assert finished.planned() == {}
    finished.configure(lambda config: config["analyses"]["rat_tumours"].update(seed=2))
    assert "rule compile:" in finished.run("--dry-run")


@pytest.mark.system
def test_draws_that_do_not_fit_the_temporary_disk_are_an_error_and_no_crash(tmp_path):
    code = (
        "import numpy; from partialpool.sampler.stan_run import _Draws\n"
        "draws = _Draws(10**4, 10**4); draws.append(numpy.ones((100, 10**4))); draws.finish()"
    )
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path], check=True)
    try:
        environment = {**os.environ, "TMPDIR": str(tmp_path)}
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    finally:
        subprocess.run(["umount", tmp_path], check=True)
    assert done.returncode == 1 and b"No space left on device" in done.stderr


@pytest.mark.system
def test_killed_while_installing_and_compiling_then_two_runs_share_the_cache(
    project, examples, tmp_path
):
    cache, scratch = tmp_path / "mémoire cache", tmp_path / "scratch"
    scratch.mkdir()
    project.environment = {"PARTIALPOOL_CACHE": str(cache), "CMDSTAN": "", "TMPDIR": str(scratch)}
    twin = type(project)(shutil.copytree(project.folder, tmp_path / "twin"), project.environment)

    def run_both(target):
        processes = [checkout.start(target) for checkout in (project, twin)]
        return "".join(map(project.finish, processes))

    project.kill_when(lambda: any(cache.glob("cmdstan-*/bin")), STAN_TABLE)
    assert not any(cache.glob("cmdstan-*/complete"))
    assert run_both("cmdstan").count("installing CmdStan") == 1

    project.kill_when(lambda: any(scratch.glob("**/binomial.hpp")), STAN_TABLE)
    assert run_both(STAN_TABLE).count("compiling binomial.stan") == 1
    assert_same_tables(project, examples)
    assert_same_tables(twin, examples)
    shutil.rmtree(cache)


def test_a_quota_that_runs_out_gives_a_clear_error_and_no_half_result(finished):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    posterior = "results/rat_tumours/posterior.nc"
    size = (finished / posterior).stat().st_size
    output = finished.run(posterior, "--force", succeeds=False, preexec_fn=limit_file_size)
    assert "The disk is full or over its quota" in output
    assert "rat_tumours: did not finish" in output
    assert [path.stat().st_size for path in (finished / "results/rat_tumours").rglob("*.nc")] == []
    finished.run()
    assert (finished / posterior).stat().st_size == size


@pytest.mark.system
@pytest.mark.parametrize("full", ["results", "scratch"])
def test_a_really_full_disk(project, examples, full):
    for name in ("results", "scratch"):
        (project / name).mkdir()
    project.environment = {"TMPDIR": str(project / "scratch")}
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", project / full], check=True)
    try:
        output = project.run(ANSWER, succeeds=False)
        assert "The disk is full" in output
        assert not (project / STAN_TABLE).exists() and not (project / ANSWER).exists()
        subprocess.run(["mount", "-o", "remount,size=500m", project / full], check=True)
        project.run(ANSWER)
        assert_same_tables(project, examples)
    finally:
        subprocess.run(["umount", project / full], check=True)
