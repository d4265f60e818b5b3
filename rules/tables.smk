# The files that only a verified fit has. groups.csv waits for no check of the model.


rule publish:
    input:
        steps.needs("publish", *VERIFIED, "decide"),
    output:
        stamp_of("publish"),
        shown(result("groups.csv")),
        shown(result("population.csv")),
        shown(result("effects.csv")),
    log:
        log_of("publish"),
    priority: 2
    retries: 0
    localrule: True
    run:
        steps.run("publish", wildcards, threads, log)


rule publish_findings:
    input:
        steps.needs("publish_findings", *VERIFIED, "pooling", "findings"),
    output:
        stamp_of("publish_findings"),
        shown(result("pooling.csv")),
        shown(result("predictions.csv")),
    log:
        log_of("publish_findings"),
    retries: 0
    localrule: True
    run:
        steps.run("publish_findings", wildcards, threads, log)


rule workbook:
    input:
        steps.needs("workbook", *EXPLAINED),
    output:
        stamp_of("workbook"),
        result("results.xlsx"),
        shown(result("cautions.csv")),
    log:
        log_of("workbook"),
    resources:
        **plan.resources(),
    run:
        steps.run("workbook", wildcards, threads, log)


rule posterior:
    input:
        steps.needs("posterior", *VERIFIED),
    output:
        stamp_of("posterior"),
        result("posterior.nc"),
    log:
        log_of("posterior"),
    wildcard_constraints:
        analysis=plan.pattern(lambda a: not a.by),
    threads: plan.threads("posterior")
    resources:
        **plan.resources(),
    run:
        steps.run("posterior", wildcards, threads, log)
