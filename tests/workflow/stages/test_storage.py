import numpy as np

from partialpool.workflow.storage import MAPPED_BYTES, load, store


def test_large_arrays_lie_beside_the_pickle_and_no_stage_can_change_them(tmp_path):
    large = np.arange(MAPPED_BYTES // 8, dtype=float).reshape(1000, -1)
    content = {"rows": large, "small": np.arange(3), "columns": np.asfortranarray(-large)}
    path = tmp_path / "0.sample.pickle"
    store(content, path)
    assert path.stat().st_size < 1000
    load(path)["rows"][:] = 0
    for name, values in load(path).items():
        np.testing.assert_array_equal(values, content[name])
