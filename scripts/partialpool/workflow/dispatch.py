"""Between the rules and the steps: what each job needs, whether it is current, and running it."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from partialpool.errors import UserError
from partialpool.outcome import position_named
from partialpool.privacy import shown_path
from partialpool.sampler.toolchain.errors import ToolchainError
from partialpool.sampler.toolchain.programs import is_provided, provide_program
from partialpool.workflow import internals
from partialpool.workflow.batches import read_batches
from partialpool.workflow.client import SERVER
from partialpool.workflow.closing import has_failures
from partialpool.workflow.compiling import compile_ahead
from partialpool.workflow.console import Console, StepFailed
from partialpool.workflow.index import INDEX, is_index_current
from partialpool.workflow.job import Job, work_name
from partialpool.workflow.outcomes import read_outcomes
from partialpool.workflow.planning.plan import Plan, Wildcards
from partialpool.workflow.planning.settings import (
    FILE_KEYS,
    STUDIES,
    imports,
    replicates,
    step_digest,
    step_settings,
)
from partialpool.workflow.stamps import STAMP, level_times, read_stamp, stamp_ids, why_outdated

logger = logging.getLogger("snakemake.logging")

# The steps that `by` splits into batches. The first three also have a job that gathers their files.
BATCHED = ("sample", "analytic", "verify", "decide", "pooling", "findings")
_GATHERED = BATCHED[:3]
# These wait for `publish`, and so do not start if there is no answer.
_AFTER_THE_ANSWER = ("publish_findings", "workbook", "posterior")


def stamp_of(name: str, analysis: str = "{analysis}") -> str:
    """The output by which a job says that it has finished."""
    return f"results/{analysis}/work/{name}/{STAMP}"


def note_of(program: str = "{program}", user: str = "{user}") -> str:
    """The output of `compile`. Each job that needs a program has its own, which is temporary, so
    that the cache is looked at before every such job and compiling outdates no other."""
    return f"results/.stan/{program}/for/{user}"


def _part(wildcards: Wildcards) -> str | None:
    found: str | None = wildcards.get("batch") or wildcards.get("value")
    return found


class Dispatcher:
    def __init__(self, plan: Plan, workflow: Any, checkpoints: Any, console: Console) -> None:
        self._plan, self._workflow, self._console = plan, workflow, console
        self._checkpoints = checkpoints
        self._needs: dict[str, tuple[str, ...]] = {}
        self._judged: set[str] = set()
        self._less_likely: dict[str, list[str]] = {}  # programs, by the note of the likely one

    def needs(self, step: str, *earlier: str) -> Callable[[Wildcards], list[str]]:
        """The input of a step's rule: the stamps of the `earlier` steps, and its program or the
        user's file if a rule makes that. Asking for it also forces the job if it is outdated."""
        self._needs[step] = earlier
        return lambda wildcards: self.inputs(step, wildcards)

    def inputs(self, step: str, wildcards: Wildcards) -> list[str]:
        name, part = wildcards.analysis, _part(wildcards)
        analysis = self._plan.analyses[name]
        if analysis.by and not set(BATCHED).isdisjoint([step, *self._needs[step]]):
            self._checkpoints.split.get(analysis=name)  # only the data say what batches there are
        needed, settings = self._needed(name, step, part), self._settings(name, step, part)
        is_outdated = self._judge(name, step, part, needed, settings)
        inputs = [stamp_of(own, name) for own in needed]
        path = step in FILE_KEYS and getattr(analysis, FILE_KEYS[step])
        if path and self._plan.is_made(path):
            inputs.append(path)
        if programs := settings.get("programs"):
            inputs.append(note_of(programs[0], f"{name}.{work_name(step, part)}"))
            self._less_likely[inputs[-1]] = programs[1:]
        if step in _AFTER_THE_ANSWER:
            # New ranks outdate none of these. But Snakemake would overlook that a job is forced if
            # it waited for another only through an `ancient` file.
            answer = f"results/{name}/groups.csv"
            inputs.append(answer if is_outdated else ancient(answer))
        return inputs

    def _settings(self, name: str, step: str, part: str | None) -> dict[str, Any]:
        return step_settings(self._plan, name, step, part)

    def _needed(self, name: str, step: str, part: str | None) -> list[str]:
        """The folders of work/ that a job reads."""
        analysis, folder = self._plan.analyses[name], self._plan.results / name
        earlier = self._needs[step]
        if earlier and earlier[0] in STUDIES:
            return [work_name(earlier[0], k) for k in range(len(replicates(analysis, earlier[0])))]
        if not analysis.by:
            return list(earlier)
        batches = read_batches(folder)
        numbers: Iterable[int] = range(len(batches))
        if step == "value_report":
            position = position_named(str(part), read_outcomes(folder, ["data"]))
            numbers = [k for k in numbers if position in batches[k].positions]
        elif step in BATCHED and part:
            numbers = [int(part)]
        whole = [own for own in earlier if own not in BATCHED or (own in _GATHERED and not part)]
        split = [*earlier, *([] if part else [step])]
        return whole + [work_name(own, k) for own in split if own in BATCHED for k in numbers]

    def _judge(
        self, name: str, step: str, part: str | None, needed: list[str], settings: dict[str, Any]
    ) -> bool:
        """Force the job if it is outdated, and say whether it is."""
        if not self._is_planning:
            return False
        folder, own = self._plan.results / name, work_name(step, part)
        stamp = read_stamp(folder, own)
        inputs = stamp_ids(folder, needed)
        if why := why_outdated(folder, stamp, step_digest(step, settings), inputs):
            if stamp and stamp_of(own, name) not in self._judged:
                logger.info(
                    f"{name}: {work_name(step, part) if part else step} is outdated: {why}."
                )
            self._force(stamp_of(own, name))
            if internals.will_run_jobs(self._workflow) and self._workflow.local_exec:
                SERVER.start()
        return bool(why)

    @cached_property
    def _is_planning(self) -> bool:
        """False in the Snakemake that runs one job for another. The first call prepares the
        results for being judged."""
        if not self._workflow.is_main_process:
            return False
        folders = [self._plan.results / name for name in self._plan.analyses]
        with suppress(OSError):  # results that cannot be written cannot be rerun either
            level_times(folders, self._plan.results / INDEX)
        return True

    def _force(self, output: str) -> None:
        self._judged.add(output)
        internals.force(self._workflow, self._plan.locate(output))

    def unless_compiled(self, wildcards: Wildcards) -> list[str]:
        """The input of `compile`, which is none. A note that a stopped run left is not trusted."""
        name = note_of(wildcards.program, wildcards.user)
        note, own = Path(self._plan.locate(name)), self._plan.own_cmdstan
        is_left = self._is_planning and note.exists()
        if is_left and (note.stat().st_size or not is_provided(wildcards.program, own)):
            self._force(name)
        return []

    def compile(self, wildcards: Wildcards, note: Path) -> None:
        """The body of `compile`.

        A job on this machine compiles a less likely program itself, should its rows need it. A
        cluster's nodes may have no compiler, so for them it is built now. It is no input of the
        job, whose own Snakemake would take other inputs for a reason to rerun earlier steps.
        """
        own = self._plan.own_cmdstan
        self.here(compile_ahead, wildcards.program, own, note)
        if not self._workflow.local_exec:
            for program in self._less_likely.get(note_of(wildcards.program, wildcards.user), ()):
                with suppress(ToolchainError):  # a job that needs it will say so
                    provide_program(program, own)

    def reports(self, _: Wildcards) -> list[str]:
        """The input of `index`. After a failure it runs each time, and so do the closing lines
        that set the exit status."""
        plan = self._plan
        if self._is_planning and (
            any(has_failures(plan.results / name) for name in plan.analyses)
            or not is_index_current(plan.results, plan.analyses)
        ):
            self._force(f"results/{INDEX}")
        return [stamp_of("report", name) for name in plan.analyses]

    def run(self, step: str, wildcards: Wildcards, threads: int, log: Any) -> None:
        """The body of a step's rule."""
        plan, name, part = self._plan, wildcards.analysis, _part(wildcards)
        analysis, settings = plan.analyses[name], self._settings(name, step, part)
        program = next(iter(settings.get("programs", [])), None)
        configs = sorted({shown_path(path) for path in self._workflow.configfiles})
        job = Job(
            step=step,
            part=part,
            name=name,
            analysis=analysis,
            folder=plan.results / name,
            needs=self._needed(name, step, part),
            settings=settings,
            digest=step_digest(step, settings),
            threads=threads,
            log=Path(log[0]),
            data=plan.file(analysis.data),
            cases=plan.file(analysis.predict),
            cmdstan=plan.own_cmdstan,
            program=plan.file(program and note_of(program, f"{name}.{work_name(step, part)}")),
            user_files=plan.user_files(),
            origin=" ".join([*configs, shown_path(analysis.data or "")]),
        )
        for kind, text in SERVER.run(job, imports(step, settings)):
            self._console.hear(job, kind, text)
            if kind in ("refused", "failed", "interrupted"):
                raise StepFailed(f"{name}: {step}: {text}")

    def here(self, body: Callable[..., None], *arguments: Any) -> None:
        """The body of a rule that is light enough to run in Snakemake's own process."""
        try:
            body(*arguments)
        except (UserError, OSError) as error:
            self._console.stop(None, str(error))
            raise StepFailed(str(error)) from None
