"""The joint route: the textbook programs of stan/joint/, which sample every group's effect."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from partialpool.arrays import LARGEST_STAN_INTEGER, Floats
from partialpool.engines.latent.dispersed import POPULATION_CODES, DispersedGroups
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.protocol import Engine
from partialpool.model.priors.density import for_stan, location_moments, split_rate_prior
from partialpool.model.priors.grammar import Prior
from partialpool.results import Sample
from partialpool.sampler.settings import SamplerSettings
from partialpool.sampler.stan_run import Chains, StanRun
from partialpool.sampler.tuning import USUAL_ADAPT_DELTA, stricter
from partialpool.studies.arms import arms_data
from partialpool.studies.crosscheck import (
    BeyondSamplerError,
    as_formula_sample,
    as_sample,
    converged,
    require_affordable,
)
from partialpool.studies.formulas import formula_data, formula_state, well_determined
from partialpool.studies.rows import group_covariates, known_sds

_HOPELESS_R_HAT = 1.5  # chains this far apart do not meet in a longer run, which is the slowest
_DENSE_UP_TO = 100  # effects and coefficients


def _base(name: str) -> str:
    return name.partition("[")[0]


def _whole_if_possible(values: Floats) -> Any:
    """Stan reads an integer as a real, but not the reverse."""
    whole = (values == values.round()).all() and np.abs(values).max() <= LARGEST_STAN_INTEGER
    return values.astype(np.int64) if whole else values


def _prior_data(engine: Engine) -> dict[str, Any]:
    """A parameter with terms in brackets gets a list of each entry, and any other one entry."""
    chosen, kinds = dict(engine.priors), engine.model.prior_kinds
    locations = [prior for name, prior in chosen.items() if kinds[_base(name)] == "location"]
    if "rate" in kinds:
        chosen["rate"], of_its_log = split_rate_prior(chosen["rate"])
        locations.insert(0, of_its_log)
    mean, precision = location_moments(locations)
    found: dict[str, Any] = {"location_mean": mean, "location_precision": precision}
    for base, kind in kinds.items():
        priors = [prior for name, prior in chosen.items() if _base(name) == base]
        single = base in chosen or base == "sigma"
        priors = priors or [Prior("flat")] * single  # read but not used, if the sd is known
        entries: dict[str, list[Any]] = {"prior": [list(prior.arguments) for prior in priors]}
        if kind == "positive":
            entries = {
                "prior": list(map(for_stan, priors)),
                "lower": [prior.bounds[0] for prior in priors],
                "upper": [prior.bounds[1] for prior in priors],
            }
        if kind != "location":
            found |= {f"{base}_{key}": v[0] if single else v for key, v in entries.items()}
    return found


def _of_dispersion(engine: Engine) -> dict[str, Any]:
    """One program serves every model with overdispersed rows, so its priors go by position."""
    if not isinstance(engine, DispersedGroups):
        return {}
    scales = [engine.priors[name] for name in engine.scale_names]
    lower, upper = engine.priors.get("rate", Prior("flat")).bounds
    return {
        "has_trials": int(engine.rows.has_trials),
        "population": POPULATION_CODES[engine.law],
        "rate_prior": engine.rate_prior_for_stan(),
        "rate_lower": lower,
        "rate_upper": upper,
        "scale_prior": list(map(for_stan, scales)),
        "scale_lower": [prior.bounds[0] for prior in scales],
        "scale_upper": [prior.bounds[1] for prior in scales],
    }


def textbook_data(engine: Engine) -> dict[str, Any]:
    """All that any of the programs declares; each reads its own part."""
    if isinstance(engine, Multilevel):
        return formula_data(engine)
    data, sds = engine.data, known_sds(engine)
    rows = data.take(np.flatnonzero(data.size > 0))
    return (
        _prior_data(engine)
        | _of_dispersion(engine)
        | arms_data(engine)
        | {
            "N": rows.row_count,
            "J": data.group_count,
            "R": len(data.parent_labels),
            "K": len(data.covariates),
            "group": rows.group + 1,
            "region": [] if data.parent is None else data.parent + 1,
            "y": _whole_if_possible(rows.outcome),
            "n": _whole_if_possible(rows.size),
            "x": [] if rows.varying is None else rows.varying.centred,
            "X": rows.covariate_matrix(),
            "Z": group_covariates(data),
            "se": [] if sds is None else sds,
            "expected_logit": np.zeros(rows.row_count) if rows.offset is None else rows.offset,
            "has_slope": int(data.varying is not None),
            "estimates_sd": int("sigma" in engine.priors),
            "correlated": int("rho" in map(_base, engine.priors)),
        }
    )


def _collect(engine: Engine, chains: Chains, settings: dict[str, Any]) -> Sample:
    if isinstance(engine, Multilevel):
        state = formula_state(engine, chains)
        return as_formula_sample(engine, state, chains.count, chains.statistics, settings)
    columns = {base: iter(chains[base].T) for base in set(map(_base, engine.population))}
    state = {name: next(columns[_base(name)]) for name in engine.population}
    raw = {name: chains[_base(name)] for name in engine.standard.raw_names}
    effects = engine.standard.publish(state, raw, engine.standard.traits)
    return as_sample(engine, state, effects, chains.count, chains.statistics, settings)


def _merit(sample: Sample) -> float:
    least = np.nan_to_num(sample.diagnostics["ess_bulk"].min())
    return float(least / (1 + sample.statistics["diverging"].sum()))


def _forms(engine: Engine, tried: list[Sample]) -> Iterator[int | list[int]]:
    """The values of `centred` to try in turn. A formula has one for each block of effects."""
    if not isinstance(engine, Multilevel):
        yield from (0, 1) if "tau" in map(_base, engine.priors) else (1,)
        return
    yield [0] * len(engine.scales.blocks)
    if any(chosen := well_determined(engine, tried[0].state)):
        yield chosen


def sample_textbook(
    engine: Engine, executable: Path, asked: SamplerSettings, seed: int, cores: int
) -> Sample:
    """The first run that converges, or else the last: normal effects non-centred, then centred,
    then the better of the two with stricter settings. Only diagnostics steer this."""
    require_affordable(engine)
    data = engine.data
    counted = engine.model.likelihood.is_count
    trials = data.size.max() if engine.model.likelihood.has_trials else 0
    if counted and max(data.outcome.max(), trials) > LARGEST_STAN_INTEGER:
        raise BeyondSamplerError(
            f"The textbook programs take counts of at most {LARGEST_STAN_INTEGER:,}."
        )
    usual_delta, metric = USUAL_ADAPT_DELTA, "diag_e"
    if isinstance(engine, Multilevel):
        # Its effects are deviations, which move against the coefficients and each other.
        usual_delta, metric = 0.95, "dense_e" if engine.layout.size <= _DENSE_UP_TO else metric
    first = {
        "chains": asked.chains,
        "draws": asked.draws or 2000,
        "warmup": max(1000, asked.warmup or 0),
        "adapt_delta": asked.adapt_delta or usual_delta,
        "max_treedepth": 10,
        "metric": metric,
    }
    with TemporaryDirectory(prefix="partialpool-") as folder:
        run = StanRun(executable, textbook_data(engine), Path(folder))

        def attempt(settings: dict[str, Any]) -> Sample:
            run.add_data({"centred": settings["centred"]})
            try:
                return _collect(engine, run.chains(settings, seed % 2**31, cores), settings)
            except RuntimeError as error:
                output = "".join(path.read_text() for path in Path(folder).glob("*stdout*"))
                if "Initialization" not in output + str(error):
                    raise
                raise BeyondSamplerError(
                    "The textbook program found no point to start from."
                ) from None

        tried: list[Sample] = []
        for centred in _forms(engine, tried):
            tried.append(attempt(first | {"centred": centred}))
            if converged(tried[-1]):
                return tried[-1]
        best = max(tried, key=_merit)
        if best.diagnostics["r_hat"].max() > _HOPELESS_R_HAT:
            return best
        return attempt(stricter(best.settings) | {"max_treedepth": 10})
