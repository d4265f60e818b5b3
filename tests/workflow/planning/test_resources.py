from partialpool.config import Analysis
from partialpool.workflow.planning.resources import (
    FITTING,
    effects_mb,
    estimated_rows,
    memory_mb,
    minutes,
)


def test_requests_follow_the_size_of_the_file(tmp_path):
    analysis = Analysis(model="normal")
    requests = []
    for name, size in [("small.csv", 1000), ("large.csv", 10**8), ("large.parquet", 10**8)]:
        with (tmp_path / name).open("wb") as file:
            file.truncate(size)
        rows = estimated_rows(analysis, tmp_path / name)
        requests.append((memory_mb(FITTING, rows, 1, 1), minutes(FITTING, rows, 1, 1)))
    for resource in zip(*requests, strict=True):
        assert resource[0] < resource[1] < resource[2]


def test_simulated_measurements_have_a_row_each_and_counts_a_row_per_group():
    simulate = {"groups": [4, 5], "size": 100}
    assert estimated_rows(Analysis(model="normal", simulate=simulate), None) == 2000
    assert estimated_rows(Analysis(model="binomial", simulate=simulate), None) == 20


def test_a_formula_has_its_planned_rows_or_its_files_and_room_for_its_effects(tmp_path):
    formula, design = "y ~ t + (1 | a) + (1 | b)", {"groups": [40, 50], "columns": {"t": [0, 1, 2]}}
    stated = Analysis(formula=formula, simulate=design)
    assert estimated_rows(stated, None) == 6000
    assert effects_mb(stated, 6000) > effects_mb(Analysis(model="normal", group="g"), 6000) == 0
    (file := tmp_path / "rows.csv").write_bytes(bytes(1200))
    assert estimated_rows(Analysis(formula=formula, data=str(file), simulate={}), file) == 100
