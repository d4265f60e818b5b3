"""Both routes read the condensed sums, so these tests hold them to the sums over every group."""

import numpy as np
import pytest

from partialpool.engines import approximation
from partialpool.engines.analytic.solution import solve
from partialpool.integrate import condensing
from tests.support.fitting import engine_of, fit


def sizes(rng, count, mean, spread=0.8):
    return np.ceil(mean * rng.lognormal(0, spread, count)).astype(int)


def lines(rng, x_of, count=1500, mean=15, **keys):
    group = np.arange(count).repeat(sizes(rng, count, mean))
    x = x_of(group)
    level, slope = rng.normal(size=(2, count))
    y = level[group] + (0.6 * level + slope)[group] * (x - x.mean()) + rng.normal(size=len(x))
    return engine_of("regression", y, group=group, x=x, **keys)


def estimates(rng):
    se = rng.lognormal(0, 4, 2000)
    return engine_of("normal", rng.normal(0, np.hypot(1, se)), se=se)


def successes(rng, mean, **keys):
    trials = sizes(rng, 600, mean) * (rng.random(600) > 0.02)
    return engine_of("binomial", rng.binomial(trials, rng.beta(20, 60, 600)), trials, **keys)


def events(rng, **keys):
    exposure = rng.lognormal(3, 1, 600) * (rng.random(600) > 0.02)
    return engine_of("poisson", rng.poisson(exposure * rng.gamma(4, 0.1, 600)), exposure, **keys)


DESIGNS = {
    "lines": lambda rng: lines(rng, lambda g: rng.normal(size=len(g)), count=4000),
    "lines apart, in years": lambda rng: lines(
        rng, lambda g: 2000 + rng.normal(size=len(g)) + g % 3, count=4000, center=False
    ),
    "standard errors over 12 powers of ten": estimates,
    "hundreds of trials": lambda rng: successes(rng, 300),
    "millions of trials": lambda rng: successes(rng, 1e6),
    "trials in regions": lambda rng: successes(rng, 2000, per_region=150),
    "events": events,
    "events in regions": lambda rng: events(rng, per_region=150),
}


def gap(first, second):
    """The largest difference between two solutions' summaries, in posterior sds."""
    return max(
        np.nanmax(
            np.abs(ours.iloc[:, -7:] - theirs.iloc[:, -7:]).to_numpy() / theirs[["sd"]].to_numpy()
        )
        for ours, theirs in zip(
            vars(first.tables).values(), vars(second.tables).values(), strict=True
        )
    )


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.system
def test_the_posterior_is_that_of_all_groups(name, monkeypatch):
    short = DESIGNS[name](np.random.default_rng(1))
    found = fit(short)
    assert found.verdict.passed, found.verdict.reasons
    monkeypatch.setattr(condensing, "FEWEST_TERMS", np.inf)
    whole = DESIGNS[name](np.random.default_rng(1))
    assert short.cost < 0.8 * whole.cost
    near = found.solution.draws[:200]
    assert np.ptp(short.log_density(near) - whole.log_density(near)) < 1e-4
    far = near + np.random.default_rng(2).normal(0, 2, near.shape)
    fall = whole.log_density(far) - whole.log_density(near)
    assert short.log_density(far) - short.log_density(near) == pytest.approx(
        fall, rel=1e-4, abs=1e-3
    )


def test_merging_cells_moves_the_coordinates_and_not_the_posterior(monkeypatch):
    merged = events(np.random.default_rng(1))
    monkeypatch.setattr(approximation, "_MERGE_ABOVE", np.inf)
    apart = events(np.random.default_rng(1))
    assert len(merged.approximation.region) < 10 < len(apart.approximation.region)
    assert gap(solve(merged, 1), solve(apart, 1)) < 1e-4


def test_terms_kept_apart_keep_their_own_sums():
    rng = np.random.default_rng(1)
    size, side, weights = rng.lognormal(0, 2, 3000), rng.integers(3, size=3000), rng.random(3000)
    size[:5] = 0
    kept, carried = condensing.condense(condensing.on_log_scale(size)[:, None], weights, apart=side)
    assert len(kept) < 400
    for shift in np.geomspace(1e-8, 1e8, 17):
        exact = np.bincount(side, weights / (shift + size))
        found = np.bincount(side[kept], carried / (shift + size[kept]))
        assert found == pytest.approx(exact, rel=1e-11)
