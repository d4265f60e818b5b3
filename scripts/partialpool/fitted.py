"""`partialpool.fit`: the steps of api.py run in memory, and the verified answer that they give."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd
import scipy.linalg  # noqa: F401  (threadpoolctl limits only the libraries that are loaded)
from threadpoolctl import threadpool_limits
lazy import xarray as xr

from partialpool import api
from partialpool.config import Analysis, load_config
from partialpool.errors import UserError, VerificationError
from partialpool.progress import Progress, printable
from partialpool.record import AnalysisRecord, FitRecord
from partialpool.sampler.toolchain.programs import provide_program
from partialpool.stacking import PUBLISHED, stack
from partialpool.verdicts import describe_verdicts

logger = logging.getLogger(__name__)

Table = pd.DataFrame | str | os.PathLike[str]
_NAME = "analysis"
_IN_MEMORY = "DataFrame"  # stands for the file in the analysis's keys
_QUIET_SECONDS = 2  # a fit that is over sooner shows no progress


def fit(
    data: Table | None = None,
    *,
    cores: int | None = None,
    cmdstan: str | os.PathLike[str] | None = None,
    keep_going: bool = False,
    **keys: Any,
) -> Fit:
    """Fit a model by both routes, and return its answer if they agree.

    `data` is a DataFrame or a path, and `keys` are those of an analysis in the config, such as
    `model`, `group` and `seed`. The tables are those that the workflow writes from the same seed.

    Raises UserError for a fault in the data or the keys, and VerificationError if a check fails.
    With `by`, `keep_going` leaves out the values that fail, and lists them in `Fit.failures`.
    """
    tables = {"data": data, "predict": keys.pop("predict", None)}
    sources = {key: _source(table, key) for key, table in tables.items() if table is not None}
    keys |= {key: str(s) if isinstance(s, Path) else _IN_MEMORY for key, s in sources.items()}
    analysis = _validated(keys)
    if cores is not None and (not isinstance(cores, int) or cores < 1):
        raise UserError(f"cores: This must be a whole number of at least 1, not {cores!r}.")
    context = api.Context(
        cores=cores or os.cpu_count() or 1,
        program=partial(provide_program, own=Path(cmdstan) if cmdstan else None),
        data=sources.get("data"),
        cases=sources.get("predict"),
    )
    runner = _Runner(analysis, context, keep_going)
    steps = api.STEPS if analysis.predict else api.TO_THE_ANSWER  # so that bad cases are said now
    return Fit(runner, runner.advance(runner.start(), steps))


def _source(table: Table, key: str) -> pd.DataFrame | Path:
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, str | os.PathLike):
        return Path(table).expanduser()
    raise UserError(f"{key}: Give a pandas DataFrame or a path, not a {type(table).__name__}.")


def _validated(keys: dict[str, Any]) -> Analysis:
    try:
        return load_config({"analyses": {_NAME: keys}}).analyses[_NAME]
    except UserError as error:
        message = str(error).replace(f"analyses.{_NAME}.", "")
        raise UserError(message.replace("The config is", "The arguments are", 1)) from None


class _Runner:
    """Takes fits through steps, with progress, and raises what stops one."""

    def __init__(self, analysis: Analysis, context: api.Context, keep_going: bool) -> None:
        self.analysis, self.context, self._keep_going = analysis, context, keep_going
        self._first_error: Exception | None = None

    @contextmanager
    def working(self, doing: str) -> Iterator[Progress]:
        # Threaded BLAS sums in an order that depends on the cores, and so would the last digits.
        with threadpool_limits(1), Progress(1, _QUIET_SECONDS) as progress:
            progress.show(doing, 0, 1)
            yield progress

    def start(self) -> list[FitRecord]:
        with self.working("reading the data"):
            fits = [self._checked(*pair) for pair in api.start(self.analysis, self.context)]
        _tell([fit.outcome.labelled(note) for fit in fits for note in fit.outcome.notes])
        return fits

    def advance(self, fits: Sequence[FitRecord], steps: Sequence[api.Step]) -> list[FitRecord]:
        done: list[FitRecord] = []
        news: list[str] = []
        with self.working("") as progress:
            for fit in fits:
                known = len(fit.outcome.notes)
                for place, step in enumerate(steps, len(done) * len(steps)):
                    progress.show(
                        fit.outcome.labelled(step.__name__), place, len(fits) * len(steps)
                    )
                    fit = self._checked(*api.advance(step, self.analysis, fit, self.context))
                news += map(fit.outcome.labelled, fit.outcome.notes[known:])
                done.append(fit)
        _tell(news)
        if self._first_error and all(fit.answer is None for fit in done):
            raise self._first_error
        return done

    def _checked(self, fit: FitRecord, result: api.Result) -> FitRecord:
        error: Exception
        if result.error:
            labelled = fit.outcome.labelled(str(result.error))
            error = UserError(labelled, result.error.shareable, result.error.details)
        elif result.reasons:
            labelled = fit.outcome.labelled(" ".join(result.reasons))
            error = VerificationError(labelled, result.parts["verdict"].checks)
        else:
            return fit
        if not (self._keep_going and fit.outcome.key):
            raise error
        self._first_error = self._first_error or error
        logger.warning("Left out: %s", printable(labelled))
        return fit


def _tell(notes: Sequence[str], most: int = 8) -> None:
    for note in notes[:most]:
        logger.warning("Note: %s", printable(note))
    if notes[most:]:
        logger.warning("%d more notes are in `notes`.", len(notes) - most)


class Fit:
    """A verified answer. Its tables are the workflow's files of the same names.

    The comparison of methods and the checks of the model are made when first needed.
    """

    def __init__(self, runner: _Runner, fits: list[FitRecord]) -> None:
        self._runner, self._analysis, self._fits = runner, runner.analysis, fits

    @cached_property
    def _examined(self) -> list[FitRecord]:
        if not self._analysis.predict:
            self._fits = self._runner.advance(self._fits, api.AFTER_THE_ANSWER)
        return self._fits

    def _stack(
        self, fits: list[FitRecord], table: Callable[[FitRecord], pd.DataFrame | None]
    ) -> pd.DataFrame:
        return stack((fit for fit in fits if fit.answer), self._analysis.by, table)

    @property
    def groups(self) -> pd.DataFrame:
        """Each group's estimate, rank and probabilities."""
        return self._stack(self._fits, PUBLISHED["groups"])

    @property
    def population(self) -> pd.DataFrame:
        """The parameters that all groups share."""
        return self._stack(self._fits, PUBLISHED["population"])

    @property
    def effects(self) -> pd.DataFrame:
        """What each predictor does to the outcome: adjusted means, differences and slopes."""
        return self._stack(self._fits, PUBLISHED["effects"])

    @property
    def pooling(self) -> pd.DataFrame:
        """Each group's estimate under no, complete and partial pooling."""
        return self._stack(self._examined, PUBLISHED["pooling"])

    @property
    def predictions(self) -> pd.DataFrame:
        """A new group, and the cases of the `predict` key or else an observation in each group."""
        return self._stack(self._examined, PUBLISHED["predictions"])

    @property
    def cautions(self) -> pd.DataFrame:
        """Every caution of the report, as `code` and `message`."""
        return self._stack(self._examined, partial(api.cautions, self._analysis))

    @property
    def notes(self) -> list[str]:
        """What was left out of the data, or run twice."""
        return [fit.outcome.labelled(note) for fit in self._fits for note in fit.outcome.notes]

    @property
    def failures(self) -> dict[str, str]:
        """Under `keep_going`, why each value of `by` failed."""
        outcomes = (fit.outcome for fit in self._fits)
        return {str(own.value): " ".join(own.messages) for own in outcomes if own.reasons}

    @cached_property
    def verification(self) -> dict[str, Any]:
        """The content of verification.json."""
        return describe_verdicts(self._fits, self._analysis.seed, self._analysis.by)

    @cached_property
    def posterior(self) -> xr.DataTree | dict[str | tuple[str, ...], xr.DataTree]:
        """Stan's draws, for ArviZ. With `by`, a dict of them by value, or by tuple of values."""
        from partialpool.sampler.posterior_file import posterior_tree

        trees: dict[str | tuple[str, ...], xr.DataTree] = {}
        with self._runner.working("posterior"):
            for fit in (fit for fit in self._fits if fit.answer):
                tree = posterior_tree(fit.load("engine"), fit.load("sample"), fit.seed)
                if not (key := fit.outcome.key):
                    return tree
                trees[key if key[1:] else key[0]] = tree
        return trees

    def predict(self, cases: Table) -> pd.DataFrame:
        """The table that the workflow writes with these cases as its `predict` file."""
        context = replace(self._runner.context, cases=_source(cases, "cases"))
        settings = api.SETTINGS["findings"](self._analysis)
        notes: list[str] = []

        def table(fit: FitRecord) -> Any:
            result = api.attempt(api.predictions, settings, fit, context)
            if result.error:
                raise result.error
            notes.extend(map(fit.outcome.labelled, result.notes))
            return result.parts["predictions"]

        with self._runner.working("predict"):
            predicted = self._stack(self._fits, table)
        _tell(notes)
        return predicted

    def _record(self, name: str = _NAME) -> AnalysisRecord:
        fits = self._examined
        return AnalysisRecord(name, self._analysis, self.verification, lambda: iter(fits))

    def report(self, path: str | os.PathLike[str], value: str | tuple[str, ...] = ()) -> Path:
        """Write the report, one self-contained page. With `by`, `value` asks for that value's."""
        from partialpool.figures.drawing import draw_figures
        from partialpool.report.page import write_report

        target = Path(path).expanduser()
        if not target.parent.is_dir() or target.is_dir():
            raise UserError(f"{target}: Give a file name in a folder that exists.")
        record = self._record(_NAME if target.stem == "report" else target.stem)
        if value != ():
            key = tuple(map(str, value)) if isinstance(value, tuple) else (str(value),)
            chosen = [fit for fit in self._fits if fit.outcome.key == key]
            if not chosen:
                raise UserError(f"{value!r} is not a value of `by` in these data.")
            verdict = describe_verdicts(chosen, self._analysis.seed, ())
            record = replace(record, verification=verdict, fits=lambda: iter(chosen))
        with self._runner.working("report"):
            write_report(record, draw_figures(record), target)
        return target

    @cached_property
    def _opening(self) -> dict[str, Any]:
        from partialpool.report.page import opening

        return opening(self._record())

    def __repr__(self) -> str:
        found = self._opening
        cautions = [f"Caution: {caution}" for caution in found["cautions"]]
        lines = [f"{found['verdict']}. {found['subject']}", *found["paragraphs"], *cautions]
        return printable("\n".join(lines))

    def _repr_html_(self) -> str:
        from partialpool.report.rendering import filled

        table = self.population.to_html(
            index=False, na_rep="", float_format="{:.4g}".format, max_rows=30, border=0
        )
        return filled("notebook.html", **self._opening, population=table)
