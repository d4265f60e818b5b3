"""The efficiency benchmark as a command, with the sides that need no peer installed."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest


@pytest.mark.system
def test_both_stan_sides_reach_the_analytic_posterior(tmp_path):
    sides = ["partialpool", "textbook Stan"]
    command = [sys.executable, "-m", "benchmarks.speed", "--parts=efficiency", "--repeats=1"]
    command += ["--cases=murder rates", "--limit=120", f"--output={tmp_path}", "--sides", *sides]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    runs = pd.read_csv(tmp_path / "efficiency.csv").query("counts")
    assert list(runs["side"].unique()) == sides
    assert runs["agrees"].all() and (runs["rate"] > 0).all()
