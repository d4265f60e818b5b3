"""Rule analytic: the route without sampling."""

from partialpool.inference.analytic import solve
from partialpool.stages.csv_files import combined_tables, write_tables
from partialpool.stages.fits import Fit, Result, cores_for_each, read_fits, run_fits
from partialpool.stages.job import Job
from partialpool.stages.model import proper_family


def analytic(job: Job) -> None:
    fits = read_fits(job.input["fits"])
    cores = cores_for_each(job, fits)

    def work(fit: Fit) -> Result:
        family = proper_family(fit, job.settings["spec"])
        solution = solve(family, fit.seed(job.settings["seed"]), cores=cores)
        priors = {name: str(prior) for name, prior in family.priors.items()}
        return Result(
            {
                "family": family,
                "priors": priors,
                "solution": solution,
                "analytic_tables": solution.tables,
            }
        )

    fits = run_fits(job, work, fits)
    write_tables(combined_tables(fits, "analytic_tables", job.settings["by"]), job.output)
