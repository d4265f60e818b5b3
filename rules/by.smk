# An analysis with `by` has a fit for each value. Its steps from `sample` to `findings` are done in
# batches, and the rules of those names only gather the batches' files.


checkpoint split:
    """As `ingest`. The batches are known only once it has run."""
    input:
        steps.needs("ingest"),
    output:
        stamp_of("data"),
    log:
        log_of("ingest"),
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.by),
    resources:
        **plan.resources(),
    run:
        steps.run("ingest", wildcards, threads, log)


rule batch:
    input:
        lambda wildcards: steps.inputs(wildcards.step, wildcards),
    output:
        stamp_of("{step}.{batch}"),
    log:
        log_of("{step}.{batch}"),
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.by),
        step="|".join(BATCHED),
        batch="[0-9]+",
    threads: plan.batch_threads
    resources:
        **plan.batch_resources(),
    run:
        steps.run(wildcards.step, wildcards, threads, log)


use rule posterior as posteriors with:
    output:
        stamp_of("posterior"),
        result_folder("posteriors"),
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.by),


rule value_report:
    """One value's full report, on request."""
    input:
        steps.needs("value_report", *EXPLAINED),
    output:
        stamp_of("value_report.{value}"),
        result("reports/{value}.html"),
    log:
        log_of("value_report.{value}"),
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.by),
        value=r"[\w-]+",
    resources:
        **plan.resources(),
    run:
        steps.run("value_report", wildcards, threads, log)
