"""Rules cmdstan and compile. A failure here reaches each fit that needed the program."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from partialpool.errors import UserError
from partialpool.sampler.toolchain.cmdstan import CmdStan, provide_cmdstan
from partialpool.sampler.toolchain.programs import compile_program
from partialpool.workflow.fits import Fit, Result, read_fits, repeat_next_run, run_fits
from partialpool.workflow.job import Job
from partialpool.workflow.outcomes import Outcome


@dataclass(frozen=True)
class Program:
    name: str  # under stan/, without its suffix
    own_cmdstan: Path | None
    cmdstan_version: str

    def executable(self, job: Job) -> Path:
        """Found in the cache, or built again if the cache has been emptied since."""
        source = job.workflow / "stan" / f"{self.name}.stan"
        return compile_program(source, provide_cmdstan(self.own_cmdstan))


def provide(job: Job) -> None:
    def work(_: Fit) -> Result:
        return Result({"cmdstan": provide_cmdstan(job.settings["own"])})

    _run_once(job, work, Fit(0, Outcome(None)))


def build(job: Job) -> None:
    def work(provided: Fit) -> Result:
        cmdstan: CmdStan = provided.get("cmdstan")
        own = None if cmdstan.prefix else cmdstan.home
        program = Program(job.settings["program"], own, cmdstan.version)
        print(program.executable(job))
        return Result({"program": program})

    _run_once(job, work, read_fits([job.input["cmdstan"]])[0])


def compiled_program(job: Job) -> Program:
    """From the job's input `program`."""
    (built,) = read_fits([job.input["program"]])
    if built.failed:
        raise UserError(" ".join(built.outcome.reasons))
    program: Program = built.get("program")
    return program


def _run_once(job: Job, work: Callable[[Fit], Result], before: Fit) -> None:
    (after,) = run_fits(job, work, [before])
    if after.failed:  # the network or the compiler may be there next time
        repeat_next_run(job)
