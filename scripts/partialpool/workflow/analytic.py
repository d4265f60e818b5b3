"""Rule analytic: the route without sampling."""

from partialpool.engines.analytic.solution import solve
from partialpool.workflow.csv_files import combined_tables, write_tables
from partialpool.workflow.fits import Fit, Result, cores_for_each, read_fits, run_fits
from partialpool.workflow.job import Job
from partialpool.workflow.model import proper_engine


def analytic(job: Job) -> None:
    fits = read_fits(job.input["fits"])
    cores = cores_for_each(job, fits)

    def work(fit: Fit) -> Result:
        engine = proper_engine(fit, job.settings["spec"])
        solution = solve(engine, fit.seed(job.settings["seed"]), cores=cores)
        priors = {name: str(prior) for name, prior in engine.priors.items()}
        return Result(
            {
                "engine": engine,
                "priors": priors,
                "solution": solution,
                "analytic_tables": solution.tables,
            }
        )

    fits = run_fits(job, work, fits)
    write_tables(combined_tables(fits, "analytic_tables", job.settings["by"]), job.output)
