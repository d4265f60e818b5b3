"""What an analysis does, stated once. `fit`, the rules, the tests and the benchmarks call this.

An analysis is a set of fits: one, or one for each value of its `by` columns. `ingest` or `simulate`
gives each its data, and each of STEPS then adds named parts to it.

A function imports what it needs in its own body. The workflow reads those imports to know which
code a result depends on, so that an edited figure does not resample.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

lazy import pandas as pd

from partialpool.config import Analysis
from partialpool.errors import UserError
from partialpool.outcome import Outcome
from partialpool.privacy import shown_path, without_folders
from partialpool.sampler.toolchain.errors import ToolchainError
from partialpool.sampler.toolchain.programs import Program, provide_program

if TYPE_CHECKING:
    from partialpool.engines.protocol import Engine
    from partialpool.model.description import Model
    from partialpool.model.design import Cases
    from partialpool.model.simulation_plan import SimulationPlan
    from partialpool.record import FitRecord
    from partialpool.results import Sample
    from partialpool.sampler.settings import SamplerSettings

    Source = Path | pd.DataFrame


# From the config's keys to each step's arguments. A step sees no other key, and the workflow
# repeats it exactly when these change. A step's `seed` is replaced by that of its own fit.
SETTINGS: dict[str, Callable[[Analysis], dict[str, Any]]] = {
    "ingest": lambda a: {"reading": a.reading()},
    "simulate": lambda a: {"model": a.description(), "plan": a.simulation_plan(), "seed": a.seed},
    "sample": lambda a: {"model": a.description(), "sampler": a.sampler_settings(), "seed": a.seed},
    "analytic": lambda a: {"model": a.description(), "seed": a.seed, "is_one_of_many": bool(a.by)},
    "verify": lambda _: {},
    "decide": lambda a: {
        "better": a.better,
        "threshold": a.threshold_in_tables,
        "baseline": a.baseline,
        "focus": a.focus,
        "natural_scale": a.natural_scale,
        "seed": a.seed,
    },
    "pooling": lambda a: {"seed": a.seed},
    "findings": lambda a: {
        "reading": a.reading(),
        "natural_scale": a.natural_scale,
        "seed": a.seed,
    },
}


@dataclass(frozen=True)
class Context:
    """What the caller supplies: the machine, and the user's tables wherever they are."""

    cores: int = 1
    program: Callable[[str], Program] = provide_program  # by its name under stan/
    data: Source | None = None
    cases: Source | None = None  # of the `predict` key

    @property
    def files(self) -> list[Path]:
        return [source for source in (self.data, self.cases) if isinstance(source, Path)]


@dataclass(frozen=True)
class Result:
    """What a step makes of one fit. Reasons fail the fit, but its parts are still kept."""

    parts: dict[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    reasons: Sequence[str] = ()
    error: UserError | None = None
    is_accident: bool = False

    def outcome(self, key: tuple[str, ...] | None, step: str, context: Context) -> Outcome:
        def mailable(sentences: Sequence[str]) -> tuple[str, ...]:
            return tuple(without_folders(sentence, context.files) for sentence in sentences)

        reasons = [self.error.shareable] if self.error else self.reasons
        return Outcome(
            key or None,
            failed_in=step if reasons else None,
            reasons=mailable(reasons),
            notes=mailable(self.notes),
            messages=(str(self.error),) if self.error else tuple(reasons),
            is_accident=self.is_accident or isinstance(self.error, ToolchainError),
        )


Datasets = Iterator[tuple[tuple[str, ...], Result]]  # by the values of the `by` columns


def _described(file: Path) -> dict[str, Any]:
    from partialpool.digests import content_digest

    return {"file": shown_path(file), "sha256": content_digest(file)}


def ingest(context: Context, reading: dict[str, Any]) -> Datasets:
    from partialpool.data import read_datasets

    data = context.data
    source: dict[str, Any] = {"dataframe": True}
    try:
        if isinstance(data, Path):
            source = _described(data)
        datasets = read_datasets(reading, data)
    except UserError as error:
        datasets = {(): error}
    for key, design in datasets.items():
        if isinstance(design, UserError):
            yield key, Result({"source": source}, error=design)
        else:
            yield key, Result({"source": source, "data": design}, design.notes)


def simulate(context: Context, model: Model, plan: SimulationPlan, seed: int) -> Datasets:
    from partialpool.model import simulation

    source: dict[str, Any] = {"simulated": True}
    try:
        source |= _described(context.data) if isinstance(context.data, Path) else {}
        design = simulation.simulate(model, plan, seed, context.data)
    except UserError as error:
        yield (), Result({"source": source}, error=error)
    else:
        yield (), Result({"source": source, "data": design}, design.notes)


def _proper_engine(fit: FitRecord, model: Model) -> Engine:
    """Each route builds its own, so that neither waits for the other or takes anything from it."""
    from partialpool.engines import build
    from partialpool.engines.analytic.tails import require_proper

    engine = build(fit.load("data"), model)
    require_proper(engine)
    return engine


def sample(
    fit: FitRecord, context: Context, model: Model, sampler: SamplerSettings, seed: int
) -> Result:
    from partialpool.engines.choice import choose_engine
    from partialpool.sampler import sampling

    engine = _proper_engine(fit, model)
    program = context.program(choose_engine(engine.model).program)
    drawn = sampling.sample(engine, program.executable, sampler, seed, context.cores)
    how = {"settings": drawn.settings, "seed": seed, "cmdstan": program.cmdstan_version}
    return Result({"sample": drawn, "sampling": how}, drawn.notes)


def analytic(
    fit: FitRecord, context: Context, model: Model, seed: int, is_one_of_many: bool
) -> Result:
    from partialpool.engines.analytic.solution import error_for_one_of_many, solve

    engine = _proper_engine(fit, model)
    wanted = error_for_one_of_many(engine) if is_one_of_many else None
    solution = solve(engine, seed, wanted, context.cores)
    priors = {name: str(prior) for name, prior in engine.priors.items()}
    return Result({"engine": engine, "solution": solution, "priors": priors})


def verify(fit: FitRecord, context: Context) -> Result:
    """If it samples afresh, its draws take the place of the first for all later steps."""
    from partialpool.engines.choice import choose_engine
    from partialpool.sampler.sampling import sample_afresh
    from partialpool.verify.second_opinion import settle

    engine, first, how = fit.load("engine"), fit.load("sample"), fit.load("sampling")

    def resample(earlier: Sample, times: int) -> Sample:
        program = context.program(choose_engine(engine.model).program)
        return sample_afresh(engine, program.executable, how["seed"], context.cores, earlier, times)

    drawn, verdict = settle(engine, first, fit.load("solution"), resample)
    how = how | {"settings": drawn.settings | {"sampled_afresh": drawn is not first}}
    parts = {"verdict": verdict, "sampling": how} | ({} if drawn is first else {"sample": drawn})
    return Result(parts, verdict.notes, verdict.reasons)


def decide(
    fit: FitRecord, _: Context, baseline: tuple[str, ...], focus: str | None, **choices: Any
) -> Result:
    from partialpool.data import find_group
    from partialpool.decisions import columns
    from partialpool.effects.table import predictor_effects

    engine, state = fit.load("engine"), fit.load("sample").state
    unit = find_group(engine.data, baseline) if baseline else None
    answer = columns.decide(engine, state, fit.load("solution"), baseline=unit, **choices)
    shared = {key: choices[key] for key in ("natural_scale", "seed")}
    effects = predictor_effects(engine, state, answer.population, focus=focus, **shared)
    return Result({"answer": answer, "effects": effects})


def pooling(fit: FitRecord, _: Context, seed: int) -> Result:
    from partialpool.compare.assessment import assess

    return Result({"pooling": assess(fit.load("engine"), fit.load("solution"), seed)})


def _cases(fit: FitRecord, engine: Engine, source: Source, reading: dict[str, Any]) -> Cases:
    from partialpool.data import read_cases

    return read_cases(source, reading, engine.data, fit.outcome.key or ())


def findings(fit: FitRecord, context: Context, reading: dict[str, Any], **choices: Any) -> Result:
    from partialpool.checks.examine import examine

    engine, state = fit.load("engine"), fit.load("sample").state
    cases = None if context.cases is None else _cases(fit, engine, context.cases, reading)
    found = examine(engine, state, fit.load("solution"), cases, **choices)
    return Result({"findings": found}, cases.rows.notes if cases else ())


def predictions(
    fit: FitRecord, context: Context, reading: dict[str, Any], **choices: Any
) -> Result:
    """The table of `findings` alone, for further cases. It takes that step's settings."""
    from partialpool.predict.predictions import predict

    engine, state = fit.load("engine"), fit.load("sample").state
    cases = None if context.cases is None else _cases(fit, engine, context.cases, reading)
    table = predict(engine, state, fit.load("solution"), cases, **choices)
    return Result({"predictions": table}, cases.rows.notes if cases else ())


Step = Callable[..., Result]
TO_THE_ANSWER: tuple[Step, ...] = (sample, analytic, verify, decide)
AFTER_THE_ANSWER: tuple[Step, ...] = (pooling, findings)
STEPS = TO_THE_ANSWER + AFTER_THE_ANSWER


def attempt(step: Step, settings: dict[str, Any], fit: FitRecord, context: Context) -> Result:
    """A fault in what the user gave fails this fit alone. Any other error is raised."""
    own_seed = {"seed": fit.seed} if "seed" in settings else {}
    try:
        return step(fit, context, **(settings | own_seed))
    except UserError as error:
        return Result(error=error)


def cautions(analysis: Analysis, fit: FitRecord) -> pd.DataFrame:
    """Those that the report gives for a verified fit."""
    from partialpool.figures.view import FitView
    from partialpool.report.trust import coded_cautions

    found = coded_cautions(FitView(analysis, fit))
    # Otherwise an empty table would say that checks raised nothing, when they were never made.
    found += [("incomplete", f"The checks did not finish. {why}") for why in fit.outcome.reasons]
    return pd.DataFrame(found, columns=["code", "message"], dtype="str")


def first_step(analysis: Analysis) -> Callable[..., Datasets]:
    return simulate if analysis.simulate else ingest


def start(analysis: Analysis, context: Context) -> Iterator[tuple[FitRecord, Result]]:
    """Each fit with its data, held in memory."""
    from partialpool.record import FitRecord

    step = first_step(analysis)
    for key, result in step(context, **SETTINGS[step.__name__](analysis)):
        outcome = result.outcome(key, step.__name__, context)
        yield FitRecord(outcome, outcome.seed(analysis.seed), result.parts.get), result


def advance(
    step: Step, analysis: Analysis, fit: FitRecord, context: Context
) -> tuple[FitRecord, Result]:
    """A fit in memory after one more step. One that has failed goes no further."""
    if fit.outcome.reasons:
        return fit, Result()
    result = attempt(step, SETTINGS[step.__name__](analysis), fit, context)
    outcome = fit.outcome.followed_by(result.outcome(fit.outcome.key, step.__name__, context))

    def load(part: str) -> Any:
        return result.parts[part] if part in result.parts else fit.load(part)

    return replace(fit, outcome=outcome, load=load), result
