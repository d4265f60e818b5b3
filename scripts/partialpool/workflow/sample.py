"""Rule sample: the Stan route."""

from partialpool.sampler.sampling import sample as run_sampler
from partialpool.workflow.csv_files import combined_tables, write_tables
from partialpool.workflow.fits import Fit, Result, cores_for_each, read_fits, run_fits
from partialpool.workflow.job import Job
from partialpool.workflow.model import proper_engine
from partialpool.workflow.toolchain import compiled_program


def sample(job: Job) -> None:
    settings = job.settings
    fits = read_fits(job.input["fits"])
    cores = cores_for_each(job, fits)

    def work(fit: Fit) -> Result:
        engine = proper_engine(fit, settings["spec"])
        program = compiled_program(job)
        seed = fit.seed(settings["seed"])
        drawn = run_sampler(engine, program.executable(job), settings["sampler"], seed, cores)
        how = {"settings": drawn.settings, "seed": seed, "cmdstan": program.cmdstan_version}
        return Result({"sample": drawn, "stan_tables": drawn.tables, "sampling": how}, drawn.notes)

    fits = run_fits(job, work, fits)
    write_tables(combined_tables(fits, "stan_tables", settings["by"]), job.output)
