import numpy as np
import pytest

from partialpool.compare.formulas.removal import Removal
from partialpool.engines.multilevel.layout import Layout, Term


def test_sparse_sums_give_what_the_whole_matrices_do():
    rng, inner = np.random.default_rng(1), np.arange(600) // 4
    outer, ones = np.digitize(inner, [3, 60]), np.ones((600, 1))
    layout = Layout([Term(inner, 150, ones), Term(outer, 3, ones)], ones, [0, 1])
    probes = rng.normal(0, 0.01, (2, 3, layout.size))
    given = probes, rng.uniform(0.5, 1, (2, 600)), rng.normal(size=(2, 600, 2)), np.arange(3)
    quick, plain = Removal(layout, outer), Removal(layout, outer)
    assert quick._is_sparse.tolist() == [False, True, True]
    plain._is_sparse[:] = False
    for found, wanted in zip(quick.products(*given), plain.products(*given), strict=True):
        assert found == pytest.approx(wanted, rel=1e-9)
