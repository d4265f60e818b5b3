# The first and last words of a run. A workflow that uses this one as a module has its own.

from collections import defaultdict
from contextlib import suppress

from partialpool.workflow.planning.closing import closing_lines

is_standalone = workflow.main_snakefile == str(plan.root / "Snakefile")
if is_standalone and (missing := plan.missing_files()):
    sys.exit("\n".join(missing))


def print_verdicts():
    """Of the analyses that the targets needed. True if none failed."""
    jobs = defaultdict(list)
    for job in workflow.dag.jobs:
        jobs[job.wildcards_dict.get("analysis")].append(job)
    all_well = True
    print(file=sys.stderr)
    for name in plan.names():
        if any(job.rule.name in ("ingest", "sample", "analytic") for job in jobs[name]):
            is_finished = set(jobs[name]).isdisjoint(workflow.dag.needrun_jobs())
            lines, is_well = closing_lines(name, plan.folder(name), is_finished)
            print(*lines, sep="\n", file=sys.stderr)
            all_well &= is_well
    index = Path("results/index.html")
    if not index.exists() and any(index.parent.glob("*/report.html")):
        # Its rule did not run, for a job failed outright or the targets left it out.
        from partialpool.workflow.planning.index import write_index_of

        with suppress(OSError):  # a full disk has been reported already
            write_index_of(plan.names(), index)
    if index.exists():
        print(f"All reports: {index}", file=sys.stderr)
    return all_well


onsuccess:
    if not print_verdicts():
        sys.exit(1)


onerror:
    print_verdicts()
