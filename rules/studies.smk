# The heavier studies: `snakemake crosscheck`, `recover` and `calibrate`. See docs/studies.md.

from partialpool.workflow import conclusions


def is_one_line(analysis):
    """Whether this is the regression that the Metropolis sampler is written for."""
    return analysis.model == "regression" and not analysis.description().formula


rule crosscheck:
    input:
        expand("results/{analysis}/joint/verification.json", analysis=plan.names()),
        expand(
            "results/{analysis}/joint/metropolis/verification.json",
            analysis=plan.names(is_one_line),
        ),
    retries: 0
    localrule: True
    run:
        steps.here(conclusions.crosscheck, list(map(Path, input)))


rule joint:
    input:
        steps.needs("joint", "data", "analytic"),
    output:
        stamp_of("joint"),
        result("joint/groups.csv"),
        result("joint/population.csv"),
        result("joint/verification.json"),
    log:
        log_of("joint"),
    threads: plan.threads("joint")
    resources:
        **plan.resources(STUDYING),
    run:
        steps.run("joint", wildcards, threads, log)


rule metropolis:
    input:
        steps.needs("metropolis", "data", "analytic"),
    output:
        stamp_of("metropolis"),
        result("joint/metropolis/groups.csv"),
        result("joint/metropolis/population.csv"),
        result("joint/metropolis/pooling.csv"),
        result("joint/metropolis/runs.csv"),
        result("joint/metropolis/verification.json"),
    log:
        log_of("metropolis"),
    wildcard_constraints:
        analysis=plan.pattern(is_one_line),
    threads: plan.threads("metropolis")
    resources:
        **plan.resources(STUDYING),
    run:
        steps.run("metropolis", wildcards, threads, log)


rule recover:
    input:
        expand("results/{analysis}/recovery.csv", analysis=plan.names(lambda a: a.simulate)),
    retries: 0
    localrule: True
    run:
        steps.here(conclusions.recover, list(map(Path, input)))


rule recover_batch:
    input:
        steps.needs("recover_batch"),
    output:
        stamp_of("recover_batch.{batch}"),
    log:
        log_of("recover_batch.{batch}"),
    wildcard_constraints:
        batch="[0-9]+",
    resources:
        **plan.resources(STUDYING),
    run:
        steps.run("recover_batch", wildcards, threads, log)


rule recovery:
    input:
        steps.needs("recovery", "recover_batch"),
    output:
        stamp_of("recovery"),
        result("recovery.csv"),
        result("recovery.png"),
        result("recovery.pdf"),
    log:
        log_of("recovery"),
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.simulate),
    resources:
        **plan.resources(),
    run:
        steps.run("recovery", wildcards, threads, log)


rule calibrate:
    input:
        expand(
            "results/{analysis}/calibration.csv",
            analysis=[name for name in plan.names() if name not in plan.improper],
        ),
    retries: 0
    localrule: True
    run:
        steps.here(conclusions.calibrate, list(map(Path, input)), plan.improper)


rule calibrate_batch:
    input:
        steps.needs("calibrate_batch", "data"),
    output:
        stamp_of("calibrate_batch.{batch}"),
    log:
        log_of("calibrate_batch.{batch}"),
    wildcard_constraints:
        batch="[0-9]+",
    resources:
        **plan.resources(STUDYING),
    run:
        steps.run("calibrate_batch", wildcards, threads, log)


rule calibration:
    input:
        steps.needs("calibration", "calibrate_batch"),
    output:
        stamp_of("calibration"),
        result("calibration.csv"),
        result("calibration.png"),
        result("calibration.pdf"),
    log:
        log_of("calibration"),
    resources:
        **plan.resources(),
    run:
        steps.run("calibration", wildcards, threads, log)
