"""What every sampler in the efficiency benchmark offers, and the two that are written in Stan."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cmdstanpy import CmdStanModel

from benchmarks.speed import CHAINS, CORES
from benchmarks.speed.measuring import WATCHED_GROUPS, Usage, measured
from partialpool import engines
from partialpool.arrays import Floats, Ints, evenly_spaced
from partialpool.engines.analytic.spread import spread_of_units
from partialpool.engines.choice import choose_engine
from partialpool.engines.protocol import Engine
from partialpool.model.draws import stacked
from partialpool.sampler.sampling import sample
from partialpool.sampler.settings import SamplerSettings
from partialpool.sampler.toolchain.programs import compile_program
from partialpool.studies.textbook import textbook_data
from tests.support.fitting import STAN

PEER_WARMUP = 400  # nutpie's default, and less than Stan's


@dataclass(frozen=True)
class Run:
    """Draws have shape (quantities, chains, draws), in the order of the family's tables."""

    usage: Usage
    population: Floats
    groups: Floats  # of `watched_units`, for each of `compared_terms`
    divergences: int


# Takes the draws for each chain, a seed and a time limit, past which it raises TimeoutError.
Sampler = Callable[[int, int, float], Run]


def watched_units(engine: Engine) -> Ints:
    return spread_of_units(engine, WATCHED_GROUPS)


def compared_terms(engine: Engine) -> list[str]:
    """The peers are spared a logistic model's rates on the whole case mix."""
    return (
        ["effect"]
        if choose_engine(engine.model).program == "logistic"
        else list(engine.standard.raw_names)
    )


def by_chain(draws: Floats) -> Floats:
    return draws.T.reshape(draws.shape[1], CHAINS, -1)


def collect(
    engine: Engine, variable: Callable[[str], Floats], usage: Usage, divergences: int
) -> Run:
    """`variable` gives all of a parameter's columns, chain after chain, by its bare name."""
    bare = [name.partition("[")[0] for name in engine.population]
    columns = {name: iter(variable(name).T) for name in set(bare)}
    population = np.column_stack([next(columns[name]) for name in bare])
    units = watched_units(engine)
    standard = engine.standard
    effects = {name: variable(name.partition("[")[0])[:, units] for name in standard.raw_names}
    if compared_terms(engine) != ["effect"]:  # off the peer's clock
        state = dict(zip(engine.population, population.T, strict=True))
        effects = standard.publish(state, effects, standard.traits.take(units))
    groups = [effects[name] for name in compared_terms(engine)]
    return Run(usage, by_chain(population), by_chain(np.hstack(groups)), divergences)


def ours(engine: Engine) -> Sampler:
    """On its defaults. Its time also has the reduction of the rows, diagnostics and summaries."""
    executable = compile_program(STAN / f"{choose_engine(engine.model).program}.stan")

    def run(_draws: int, seed: int, _limit: float) -> Run:
        with measured() as usage:
            built = engines.build(engine.data, engine.model)
            found = sample(built, executable, SamplerSettings(), seed, CORES)
        hyper = stacked(found.state, list(engine.population))
        kept = evenly_spaced(len(hyper), found.group_draw_count // CHAINS * CHAINS)
        thinned = {name: values[kept] for name, values in found.state.items()}
        drawn = engine.draw_units(thinned, watched_units(engine), np.random.default_rng(seed))
        groups = np.hstack([drawn[name] for name in compared_terms(engine)])
        divergences = int(found.statistics["diverging"].sum())
        return Run(usage, by_chain(hyper), by_chain(groups), divergences)

    return run


def textbook(engine: Engine, centred: bool) -> Sampler:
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
        return collect(
            engine,
            lambda name: fit.stan_variable(name).reshape(CHAINS * draws, -1),
            usage,
            int(np.sum(fit.divergences)),
        )

    return run
