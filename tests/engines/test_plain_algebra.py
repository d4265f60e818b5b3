"""The one- and two-column kernels are fast forms of the algebra for any number of columns."""

import numpy as np
import pandas as pd
import pytest

from partialpool.engines.multilevel.elimination import Elimination
from partialpool.engines.multilevel.sparse_crossing import SparseElimination
from tests.support.fitting import simulated
from tests.support.formulas import formula_engine

TRUTH = {"mu": 1, "tau": 0.8, "sigma": 1, "coef": 0.5}


def covariance_at_the_mean(engine, scales):
    """Σ of the level at x's mean, and of the slope."""
    sds = np.array([scales[name][0] for name in engine.scale_names])
    correlation, carry = np.eye(len(sds)), np.eye(len(sds))
    if engine.rho_name:
        correlation[0, 1] = correlation[1, 0] = scales[engine.rho_name][0]
    carry[0, 1:] = engine.projection.shift
    return carry @ (correlation * np.outer(sds, sds)) @ carry.T, np.linalg.inv(carry)


@pytest.mark.parametrize(("model", "truth"), [("normal", {}), ("regression", {"rho": 0.4})])
def test_the_kernels_equal_the_general_form(model, truth):
    engine = simulated(model, (7,), 4, TRUTH | truth, 1, ("z",), center=False)
    projection, rng = engine.projection, np.random.default_rng(1)
    scales = engine.scales_at(rng.normal(size=(1, len(engine.coordinates))))[0]
    (sigma, to_user), variance = covariance_at_the_mean(engine, scales), scales["sigma"][0] ** 2
    r, d = projection.triangle, projection.between
    v = r @ sigma @ r.mT + variance * np.eye(len(sigma))

    moments, log_determinant = engine.cross_products(scales)
    wanted = (d.mT @ np.linalg.solve(v, d)).sum(axis=0) + projection.within / variance
    assert moments[0] == pytest.approx(wanted)
    within = (engine.data.row_count - r[..., 0].size) * np.log(variance)
    assert log_determinant[0] == pytest.approx(np.linalg.slogdet(v)[1].sum() + within)

    update, gain = engine.update(scales, np.arange(7)), sigma @ r.mT @ np.linalg.inv(v)
    assert np.array(update.gain)[:, :, 0].transpose(2, 0, 1) == pytest.approx(to_user @ gain)
    root = np.zeros_like(v)
    for row, noise in enumerate(update.noise):
        root[:, row, : len(noise)] = np.concatenate(noise).T
    assert root @ root.mT == pytest.approx(to_user @ (sigma - gain @ r @ sigma) @ to_user.T)


def test_the_sparse_elimination_of_crossed_factors_is_the_dense_one():
    rng = np.random.default_rng(1)
    rows = pd.DataFrame({"rater": rng.integers(300, size=1500), "item": np.arange(1500) % 120})
    rows = rows.assign(x=rng.normal(size=1500), y=rng.normal(size=1500), room=rows.index % 7)
    engine = formula_engine(rows, formula="y ~ x + (1 | rater) + (1 | item) + (x | room)")
    values = engine.scales.at(rng.normal(size=(3, len(engine.coordinates))))
    quick = engine.approximation(values)
    plain = Elimination(engine.layout, *engine._given(values), quick.sd, engine.prior)
    assert isinstance(quick, SparseElimination)
    assert quick.log_integral(2000) == pytest.approx(plain.log_integral(2000), abs=1e-8)
    noise = rng.normal(size=(3, 2, engine.layout.size))
    for found, wanted in zip(quick.draw(noise), plain.draw(noise), strict=True):
        assert found == pytest.approx(wanted, abs=1e-9)
