"""Use from another workflow, exactly as docs/workflow.md shows it."""

import re
from pathlib import Path

GUIDE = Path(__file__).parents[2] / "docs/workflow.md"


def test_a_host_workflow_makes_the_data_and_gets_the_answer(project, examples, tmp_path):
    host = type(project)(tmp_path / "host", {"PYTHONPATH": str(project / "scripts")})
    (host / "raw").mkdir(parents=True)
    (host / "raw/schools.csv").write_text(
        "# exported\n" + (project / "data/eight_schools.csv").read_text() + "I,,\n"
    )
    (host / "Snakefile").write_text(
        re.search("```snakemake\n(.*?)```", GUIDE.read_text("utf-8"), re.S)[1]
    )

    answer = "pooled/results/schools/groups.csv"
    assert {"pp_sample", "pp_report"} <= host.planned("--cores", "2")["schools"]
    assert re.search("^schools: .*left out", host.run(answer, "--cores", "2"), re.M | re.I)
    assert (host / answer).read_bytes() == examples.tables()["eight_schools/groups.csv"]
    assert not (host / "results").exists()
    assert "pp_sample" in host.executed()
    assert host.planned(answer, "--cores", "2") == {}
