# The first and last words of a run. A workflow that uses this one as a module has its own.

from partialpool.planning.closing import closing_lines

is_standalone = workflow.main_snakefile == str(plan.root / "Snakefile")
if is_standalone and (missing := plan.missing_files()):
    sys.exit("\n".join(missing))


def print_verdicts():
    """Of the analyses that the targets needed. True if none failed."""
    jobs = {(job.rule.name, job.wildcards_dict.get("analysis")) for job in workflow.dag.jobs}
    all_well = True
    print(file=sys.stderr)
    for name in plan.names():
        if jobs & {("sample", name), ("analytic", name), ("ingest", name)}:
            lines, is_well = closing_lines(name, plan.folder(name), ("verify", name) in jobs)
            print(*lines, sep="\n", file=sys.stderr)
            all_well &= is_well
    if Path("results/index.html").exists():
        print("All reports: results/index.html", file=sys.stderr)
    return all_well


onsuccess:
    if not print_verdicts():
        sys.exit(1)


onerror:
    print_verdicts()
