"""What every sampler in the efficiency benchmark offers, and the three of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cmdstanpy import CmdStanModel

from benchmarks.peers import CHAINS, CORES
from benchmarks.peers.client import Draws
from benchmarks.speed.measuring import Usage, measured
from benchmarks.speed.quantities import Quantities
from partialpool import engines
from partialpool.arrays import Floats, evenly_spaced
from partialpool.draws import draw_count
from partialpool.engines.choice import choose_engine
from partialpool.sampler.sampling import sample, take_draws
from partialpool.sampler.settings import SamplerSettings
from partialpool.sampler.toolchain.programs import compile_program
from partialpool.studies.textbook import textbook_data
from tests.support.fitting import STAN

PEER_WARMUP = 400  # nutpie's default, and less than Stan's


@dataclass(frozen=True)
class Run:
    usage: Usage
    draws: list[Floats]  # one after another, the `Quantities`, as (quantities, chains, draws)
    divergences: int


# Takes the draws for each chain, a seed and a time limit, past which it raises TimeoutError.
Sampler = Callable[[int, int, float], Run]


def _by_chain(draws: Floats) -> Floats:
    return draws.T.reshape(draws.shape[1], CHAINS, -1)


def ours(quantities: Quantities) -> Sampler:
    """On its defaults. Its time also has the reduction of the rows, diagnostics and summaries."""
    engine, count = quantities.engine, len(quantities.engine.population)
    executable = compile_program(STAN / f"{choose_engine(engine.model).program}.stan")

    def run(_draws: int, seed: int, _limit: float) -> Run:
        with measured() as usage:
            built = engines.build(engine.data, engine.model)
            found = sample(built, executable, SamplerSettings(), seed, CORES)
        state, rng = found.state, np.random.default_rng(seed)
        kept = evenly_spaced(draw_count(state), found.group_draw_count // CHAINS * CHAINS)
        population = np.column_stack([state[name] for name in engine.population])
        effects = quantities.of_state(take_draws(state, kept), rng)[:, count:]
        divergences = int(found.statistics["diverging"].sum())
        return Run(usage, [_by_chain(population), _by_chain(effects)], divergences)

    return run


def nutpie(quantities: Quantities, pymc: Callable[..., Draws], centred: bool, how: str) -> Sampler:
    def run(draws: int, seed: int, limit: float) -> Run:
        with measured(count_self=False) as usage:
            found = pymc(centred, limit, draws=draws, seed=seed, adaptation=how)
        usage.seconds = found.seconds
        return Run(usage, [quantities.published(found.values)], found.divergences)

    return run


def textbook(quantities: Quantities, centred: bool) -> Sampler:
    engine = quantities.engine
    model = CmdStanModel(
        exe_file=compile_program(STAN / f"joint/{choose_engine(engine.model).textbook}.stan")
    )

    def run(draws: int, seed: int, limit: float) -> Run:
        with TemporaryDirectory() as folder, measured() as usage:
            fit = model.sample(
                textbook_data(engine) | {"centred": int(centred)},
                chains=CHAINS,
                parallel_chains=CORES,
                seed=seed,
                iter_warmup=PEER_WARMUP,
                iter_sampling=draws,
                output_dir=Path(folder),
                show_progress=False,
                timeout=limit * CORES / CHAINS,  # for each chain
            )
            fit.draws()

        def columns(names: list[str]) -> Floats:
            bare = dict.fromkeys(name.partition("[")[0] for name in names)
            return np.hstack([fit.stan_variable(n).reshape(CHAINS * draws, -1) for n in bare])

        raw = [columns(engine.population), columns(quantities.names)[:, quantities.places]]
        found = quantities.published(_by_chain(np.hstack(raw)))
        return Run(usage, [found], int(np.sum(fit.divergences)))

    return run
