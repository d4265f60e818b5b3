"""Rule value_report: the full report of one value of `by`."""

from partialpool.errors import UserError
from partialpool.figures.drawing import draw_figures
from partialpool.outcome import position_named
from partialpool.record import AnalysisRecord
from partialpool.report.page import write_report
from partialpool.verdicts import describe_verdicts
from partialpool.workflow.fits import Fits
from partialpool.workflow.job import Job
from partialpool.workflow.steps.records import analysis_record


def value_report(job: Job) -> None:
    fits = Fits(job)
    position = position_named(str(job.part), fits.outcomes)
    if position is None:
        raise UserError(
            f"No single value is named {job.part!r}. The report lists each value's name, such as "
            f"{job.folder}/reports/{fits.outcomes[0].file_stem(0)}.html."
        )
    fit = fits[position]
    verdict = describe_verdicts([fit], job.analysis.seed, ())
    verdict["date"] = analysis_record(job, fits).verification["date"]  # of the fit, not of the page
    record = AnalysisRecord(job.name, job.analysis, verdict, lambda: iter([fit]))
    write_report(record, draw_figures(record), job.output(f"reports/{job.part}.html"), "../")
