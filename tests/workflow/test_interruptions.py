"""Runs that are killed, run out of disk, or share a cache."""

import resource
import shutil
import subprocess

import pytest

STAN_TABLE = "results/rat_tumours/stan/groups.csv"
ANSWER = "results/rat_tumours/groups.csv"


def assert_same_tables(project, examples):
    made = project.tables("rat_tumours")
    assert "rat_tumours/stan/groups.csv" in made
    assert made.items() <= examples.tables("rat_tumours").items()


def test_killed_while_sampling_and_again_while_writing(project, examples, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    project.environment = {"TMPDIR": str(scratch)}
    project.kill_when(lambda: any(scratch.glob("*/**/*.csv")), ANSWER)
    assert not (project / STAN_TABLE).exists()
    half_written = project / "results/rat_tumours/work/.partial.decide/groups.csv"
    project.kill_when(half_written.exists, ANSWER)
    assert not (project / ANSWER).exists()
    project.run(ANSWER)
    assert (project / ANSWER).exists()
    assert_same_tables(project, examples)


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

    project.kill_when(lambda: any(scratch.glob("*/binomial.hpp")), STAN_TABLE)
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
    assert not list((finished / "results/rat_tumours").glob("*posterior.nc"))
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
