"""What a run prints."""

import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress

import pytest


def test_away_from_a_terminal_there_is_a_line_for_each_analysis_and_then_the_answers(examples):
    output = (examples / "output.txt").read_text("utf-8")
    lines = [line for line in output.splitlines() if " steps after " not in line]
    assert len(lines) < 25 and "\r" not in output
    assert sum(line.startswith("Finished ") for line in lines) == 5
    at = lines.index("rat_tumours: verified  results/rat_tumours/report.html")
    assert "is 14.4% (95% interval 11.9% to 17.2%)" in lines[at + 1]
    assert lines[at + 2] == f"  Caution: {examples.table('rat_tumours/cautions.csv')['message'][0]}"
    assert examples.executed().count("sample") == 5


def test_a_terminal_shows_progress_on_one_line(finished):
    (finished / "results/eight_schools/report.html").unlink()
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    command = [sys.executable, "-m", "snakemake", "--forcerun=results/eight_schools/figures"]
    environment = {**os.environ, "PYTHONPATH": str(finished / "scripts")}
    process = subprocess.Popen(command, cwd=finished.folder, env=environment, stderr=terminal)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # Linux says so when the run has closed the terminal
        while more := os.read(screen, 4096):
            shown += more
    assert process.wait() == 0
    moving, _, closing = shown.decode().rpartition("rat_tumours: verified")
    # The report's job runs at the same time, and either may be named first.
    assert re.search(r"\] (eight_schools report, )?eight_schools figures", moving)
    assert moving.count("\n") < 5
    assert "eight_schools: verified" in closing


def test_a_dry_run_says_why_a_step_is_outdated(finished):
    (finished / "results/eight_schools/pooling.csv").unlink()
    output = finished.run("--dry-run")
    assert "eight_schools: publish_findings is outdated: pooling.csv is missing." in output


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (b"seed: 1\nanalyses:\n  a: {}\n  a: {}\n", "line 4: 'a' is written twice"),
        (b"seed: 1\nanalyses: [\n", "line 3"),
        ("seed: 1 # données\n".encode("latin-1"), "UTF-8"),
    ],
    ids=["twice", "syntax", "encoding"],
)
def test_a_faulty_config_file_is_refused_with_its_line(project, text, said):
    (project / "config/config.yaml").write_bytes(text)
    assert said in project.run(succeeds=False)
    (project / "config/config.yaml").rename(project / "mine.yaml")
    project.command = ("-c", "from partialpool.launcher import main; main()", "run")
    assert said in project.run("--configfile", "mine.yaml", succeeds=False)


def test_snakemake_refuses_a_key_written_twice_in_a_given_file(project):
    (project / "mine.yaml").write_text((project / "config/config.yaml").read_text() + "seed: 2\n")
    assert "'seed' is written twice" in project.run("--configfile", "mine.yaml", succeeds=False)


@pytest.mark.system
@pytest.mark.parametrize("folder", [".", "results"])
def test_a_read_only_folder_is_said_plainly(project, folder):
    place = project / folder
    place.mkdir(exist_ok=True)
    subprocess.run(["mount", "--bind", "--read-only", place, place], check=True)
    try:
        assert "cannot be written" in project.run(succeeds=False)
    finally:
        subprocess.run(["umount", place], check=True)
