"""The Stan route: Stan samples the hyperparameters, and NumPy draws the groups given them."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, Ints, blocks, evenly_spaced, map_blocks
from partialpool.draws import draw_count
from partialpool.engines.analytic.spread import spread_of_units
from partialpool.engines.protocol import Engine
from partialpool.model.draws import LATENT, State
from partialpool.results import Check, Sample, Tables
from partialpool.sampler.settings import SamplerSettings
from partialpool.sampler.stan_run import Chains, StanRun
from partialpool.sampler.tuning import (
    MANY_EFFECTS,
    Tuning,
    for_keys,
    for_one_of_many,
    is_vast,
    stricter,
)
from partialpool.sampler.warping import warp_program
from partialpool.tabulation import (
    groups_table,
    spots_of,
    summarise_draws,
    summarise_population,
)
from partialpool.verify.diagnostics import diagnose, diagnostic_checks

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel

_MOST_RUNS, _FEW_DIVERGENCES = 3, 20
_SPOTS = 24  # units that Stan draws itself
_GROUP_DRAWS = 100_000_000  # units × draws behind stan/groups.csv, if 1,000 each allows it


def _next_settings(
    used: dict[str, Any], strict: dict[str, Any], failed: list[Check], runs: int
) -> dict[str, Any] | None:
    """After so many runs, of which the last failed these checks. Short steps are dear, and cure
    only divergences."""
    divergences = sum(check.value for check in failed if check.name == "divergences")
    if not failed or runs == _MOST_RUNS:
        return None
    if runs == 1 and not divergences:
        adapt_delta, warmup = max(used["adapt_delta"], 0.8), max(250, 2 * used["warmup"])
        return strict | {"adapt_delta": adapt_delta, "warmup": warmup}
    if used != strict:
        return strict
    is_near = len(failed) == 1 and 0 < divergences <= _FEW_DIVERGENCES
    return strict | {"adapt_delta": max(0.999, strict["adapt_delta"])} if is_near else None


def sample_until_trusted(
    run: Callable[[dict[str, Any]], Chains],
    assess: Callable[[Chains], pd.DataFrame],
    first: dict[str, Any],
    strict: dict[str, Any],
) -> tuple[Chains, pd.DataFrame, dict[str, Any], tuple[str, ...]]:
    """Run with the `first` settings, and again while a diagnostic falls short and more can help."""
    used, notes = first, list[str]()
    while True:
        chains = run(used)
        diagnostics = assess(chains)
        failed = [c for c in diagnostic_checks(diagnostics, chains.statistics) if not c.passed]
        if not (settings := _next_settings(used, strict, failed, len(notes) + 1)):
            return chains, diagnostics, used, tuple(notes)
        used, (before, now) = settings, ("first", "second", "third")[len(notes) :][:2]
        notes.append(
            f"Stan was run a {now} time, with adapt_delta {used['adapt_delta']:g}, "
            f"{used['warmup']:,} warm-up iterations and {used['draws']:,} draws a chain, because "
            f"its {before} run fell short. {' '.join(check.detail for check in failed)}"
        )


def take_draws(state: State, draws: Ints | slice) -> State:
    return {name: values[draws] for name, values in state.items()}


def summarise_state(engine: Engine, state: State, seed: int, cores: int) -> tuple[Tables, int]:
    """Both tables, and the number of draws behind the groups'. Equal units are drawn once."""
    count = draw_count(state)
    first, kind = engine.unit_kinds
    # Effects that Stan has drawn cost little more, and thinning them would copy them.
    to_draw = max(1, len(first) - engine.latent_count)
    kept = evenly_spaced(count, max(1000, _GROUP_DRAWS // to_draw))
    thinned = take_draws(state, kept) if len(kept) < count else state
    rows = {term.name: np.empty((len(first), 7)) for term in engine.model.estimands}

    def summarise(block: slice) -> None:
        # A stream for each block, so that the table is the same on any number of cores.
        rng = np.random.Generator(np.random.SFC64([seed, block.start, *b"groups"]))
        for name, draws in engine.draw_units(thinned, first[block], rng).items():
            rows[name][block] = summarise_draws(draws)

    map_blocks(summarise, blocks(len(first), len(kept), engine.draw_block), cores)
    groups = groups_table(engine, {name: values[kind] for name, values in rows.items()})
    return Tables(summarise_population(engine, state), groups), len(kept)


class Run(Protocol):
    """An engine's side of a run of its program."""

    sampled_count: int  # the effects that follow the coordinates in the program's `z`

    def data(self) -> dict[str, Any]: ...

    def tuning(self) -> Tuning: ...

    def watched(self, chains: Chains) -> tuple[list[str], Floats]:
        """The names and draws that the diagnostics are of."""

    def collect(
        self, chains: Chains, seed: int, cores: int
    ) -> tuple[State, Tables, Ints, Floats, int]:
        """The `state`, `tables`, `spot`, `spot_draws` and `group_draw_count` of the sample."""


class _GroupsRun:
    """For the engines of one factor, or of two for counts."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.sampled_count = engine, engine.latent_count
        self.spot = spread_of_units(engine, _SPOTS)

    def data(self) -> dict[str, Any]:
        return self.engine.stan_data(self.spot)

    def tuning(self) -> Tuning:
        return for_keys(self.engine)

    def watched(self, chains: Chains) -> tuple[list[str], Floats]:
        names, draws = list(self.engine.population), chains["hyper"]
        if self.sampled_count:
            chosen = evenly_spaced(self.sampled_count, 20)
            names += [f"the effect of {label}" for label in self.engine.units["group"].iloc[chosen]]
            draws = np.hstack([draws, chains["latent"][:, chosen]])
        return names, draws

    def collect(
        self, chains: Chains, seed: int, cores: int
    ) -> tuple[State, Tables, Ints, Floats, int]:
        engine, standard = self.engine, self.engine.standard
        state = dict(zip(engine.population, chains["hyper"].T.copy(), strict=True))
        if self.sampled_count:
            state[LATENT] = chains["latent"]
        raw = dict(
            zip(standard.raw_names, np.hsplit(chains["spot"], len(standard.raw_names)), strict=True)
        )
        effects = standard.publish(state, raw, standard.traits.take(self.spot))
        tables, count = summarise_state(engine, state, seed, cores)
        return state, tables, *spots_of(engine, self.spot, effects), count


def _run_of(engine: Engine) -> Run:
    if not engine.model.formula:
        return _GroupsRun(engine)
    from partialpool.sampler.formulas import FormulaRun

    return FormulaRun(cast("Multilevel", engine))


def sample(
    engine: Engine, executable: Path, settings: SamplerSettings, seed: int, cores: int
) -> Sample:
    own = _run_of(engine)
    first = alone = own.tuning()
    if settings.is_one_of_many:  # if its first run falls short, it is rerun as a lone fit is
        first = for_one_of_many(alone, len(engine.coordinates) + own.sampled_count)
    strict = stricter(alone.settings(settings))
    return _sample(engine, executable, first.settings(settings), strict, seed, cores)


def sample_afresh(
    engine: Engine, executable: Path, seed: int, cores: int, earlier: Sample, times: int
) -> Sample:
    """`times` as many draws as the `earlier` sample from this seed has, and independent of them."""
    longer = earlier.settings | {"draws": times * earlier.settings["draws"]}
    fresh = int(np.random.default_rng([seed, *b"afresh"]).integers(2**31))
    return _sample(engine, executable, longer, stricter(longer), fresh, cores)


def _digits(engine: Engine, run: Run) -> int:
    """Printing many effects takes Stan a fifth of its time. On a log or logit scale, no posterior
    is so narrow as to need all of their digits, as that of a measurement near 1e9 does."""
    return 10 if run.sampled_count >= MANY_EFFECTS and not engine.model.has_sd else 17


def _sample(
    engine: Engine,
    executable: Path,
    first: dict[str, Any],
    second: dict[str, Any],
    seed: int,
    cores: int,
) -> Sample:
    own, stan_seed = _run_of(engine), seed % 2**31
    with TemporaryDirectory(prefix="partialpool-") as folder:
        run = StanRun(executable, own.data(), Path(folder), _digits(engine, own))
        # Each coordinate that is warped costs some hundreds of gradients. The scales come first.
        warped = sum(not (c.is_location and is_vast(engine)) for c in engine.coordinates)
        warp_program(run, warped, len(engine.coordinates) - warped + own.sampled_count, stan_seed)
        chains, diagnostics, used, notes = sample_until_trusted(
            lambda chosen: run.chains(chosen, stan_seed, cores),
            lambda found: diagnose(*own.watched(found), found.count),
            first,
            second,
        )
    state, tables, spot, spot_draws, count = own.collect(chains, seed, cores)
    return Sample(
        tables,
        chains.count,
        state,
        spot,
        spot_draws,
        count,
        chains.statistics,
        diagnostics,
        used,
        notes,
    )
