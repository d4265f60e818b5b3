# partialpool: from grouped data to verified estimates and a report.
#
# A rule's input names the earlier steps that it reads, and its body runs the step of its name
# (scripts/partialpool/workflow/steps/). A fit that fails is passed on as failed, so that its report
# is still written; only the rules of tables.smk then fail. docs/workflow.md has the details.


include: "rules/setup.smk"


rule all:
    default_target: True
    input:
        "results/index.html",
        expand(
            "results/{analysis}/{file}",
            analysis=plan.names(),
            file=["groups.csv", "predictions.csv", "results.xlsx", "figures"],
        ),
        expand("results/{analysis}/posterior.nc", analysis=plan.names(lambda a: not a.by)),
        expand("results/{analysis}/posteriors", analysis=plan.names(lambda a: a.by)),


rule ingest:
    """Read and check the user's file."""
    input:
        steps.needs("ingest"),
    output:
        stamp_of("data"),
    log:
        log_of("ingest"),
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.data and not (a.by or a.simulate)),
    resources:
        **plan.resources(),
    run:
        steps.run("ingest", wildcards, threads, log)


rule simulate:
    """Draw data from the model."""
    input:
        steps.needs("simulate"),
    output:
        stamp_of("data"),
        result("simulated/data.csv"),
        result("simulated/truth.csv"),
    log:
        log_of("simulate"),
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.simulate),
    resources:
        **plan.resources(),
    run:
        steps.run("simulate", wildcards, threads, log)


rule compile:
    """Build a Stan program into the cache, and install CmdStan first if need be."""
    input:
        steps.unless_compiled,
    output:
        temp(note_of()),
    localrule: True
    run:
        steps.compile(wildcards, Path(output[0]))


rule sample:
    """The Stan route."""
    input:
        steps.needs("sample", "data"),
    output:
        stamp_of("sample"),
        result("stan/groups.csv"),
        result("stan/population.csv"),
    log:
        log_of("sample"),
    threads: plan.threads("sample")
    resources:
        **plan.resources(FITTING),
    run:
        steps.run("sample", wildcards, threads, log)


rule analytic:
    """The route without sampling."""
    input:
        steps.needs("analytic", "data"),
    output:
        stamp_of("analytic"),
        result("analytic/groups.csv"),
        result("analytic/population.csv"),
    log:
        log_of("analytic"),
    priority: 1  # it needs fewer imports than `sample`, whose own are made meanwhile
    threads: plan.threads("analytic")
    resources:
        **plan.resources(FITTING),
    run:
        steps.run("analytic", wildcards, threads, log)


rule verify:
    """Hold the two routes to each other, and to the rows. In doubt, it samples afresh."""
    input:
        steps.needs("verify", "data", "sample", "analytic"),
    output:
        stamp_of("verify"),
        shown(result("verification.json")),
    log:
        log_of("verify"),
    threads: plan.threads("verify")
    resources:
        **plan.resources(FITTING),
    run:
        steps.run("verify", wildcards, threads, log)


rule decide:
    """Ranks and probabilities."""
    input:
        steps.needs("decide", *VERIFIED),
    output:
        stamp_of("decide"),
    log:
        log_of("decide"),
    priority: 2  # groups.csv comes first, and then all that the report needs
    resources:
        **plan.resources(),
    run:
        steps.run("decide", wildcards, threads, log)


rule pooling:
    """The other estimators, the classical test and cross-validation."""
    input:
        steps.needs("pooling", *VERIFIED),
    output:
        stamp_of("pooling"),
    log:
        log_of("pooling"),
    priority: 1
    resources:
        **plan.resources(),
    run:
        steps.run("pooling", wildcards, threads, log)


rule findings:
    """Predictions, and checks of the model and its priors."""
    input:
        steps.needs("findings", *VERIFIED),
    output:
        stamp_of("findings"),
    log:
        log_of("findings"),
    priority: 1
    resources:
        **plan.resources(),
    run:
        steps.run("findings", wildcards, threads, log)


rule figures:
    """As PNG and PDF. The report draws its own."""
    input:
        steps.needs("figures", *EXPLAINED),
    output:
        stamp_of("figures"),
        shown(result_folder("figures"), patterns=["{name}.png"], subcategory="figures"),
    log:
        log_of("figures"),
    threads: plan.threads("figures")
    resources:
        **plan.resources(),
    run:
        steps.run("figures", wildcards, threads, log)


rule report:
    input:
        steps.needs("report", *EXPLAINED),
    output:
        stamp_of("report"),
        shown(result("report.html")),
    log:
        log_of("report"),
    priority: 1
    threads: plan.threads("report")
    resources:
        **plan.resources(),
    run:
        steps.run("report", wildcards, threads, log)


rule index:
    input:
        steps.reports,
    output:
        internals.spared("results/index.html"),
    retries: 0
    localrule: True
    run:
        steps.here(write_index, plan.results, plan.analyses)


rule cmdstan:
    """Only install CmdStan, as before going offline."""
    localrule: True
    run:
        steps.here(provide_cmdstan, plan.own_cmdstan)


include: "rules/tables.smk"
include: "rules/by.smk"
include: "rules/studies.smk"
include: "rules/closing.smk"
