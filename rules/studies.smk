# The heavier studies: `snakemake crosscheck`, `recover` and `calibrate`. See docs/studies.md.

from partialpool.workflow.planning.resources import Appetite
from partialpool.studies.batches import batches
from partialpool.studies.improper import improper_advice

STUDYING = Appetite(mem_mb=2500, minutes=60, minutes_per_million_rows=600)
IMPROPER = {
    name: advice
    for name, analysis in plan.analyses.items()
    if (advice := improper_advice(analysis.priors))
}
CALIBRATED = [name for name in plan.names() if name not in IMPROPER]


def batch_files(study):
    def of(wildcards):
        count = len(batches(getattr(plan.analyses[wildcards.analysis], study).replicates))
        return [f"results/{wildcards.analysis}/work/{study}/{k}.pickle" for k in range(count)]

    return of


def batch_settings(study, values):
    def of(wildcards):
        replicates = getattr(plan.analyses[wildcards.analysis], study).replicates
        own = {"replicates": list(batches(replicates)[int(wildcards.batch)])}
        return plan.settings(f"{study}_batch", values)(wildcards) | own

    return of


localrules:
    crosscheck,
    recover,
    calibrate,


rule crosscheck:
    input:
        verifications=expand("results/{analysis}/joint/verification.json", analysis=plan.names())
        + expand(
            "results/{analysis}/joint/metropolis/verification.json",
            analysis=plan.names(lambda a: a.model == "regression"),
        ),
    log:
        "results/.logs/crosscheck.log",
    retries: 0
    script:
        "../scripts/crosscheck.py"


rule joint:
    input:
        fits=work("data", "analytic"),
        program=plan.each(
            lambda a: f"results/.stan/programs/joint/{choose_engine(a.description()).textbook}"
        ),
    output:
        work=directory("results/{analysis}/work/joint"),
        groups="results/{analysis}/joint/groups.csv",
        population="results/{analysis}/joint/population.csv",
        verification="results/{analysis}/joint/verification.json",
    log:
        "results/{analysis}/logs/joint.log",
    threads: plan.threads(lambda a: a.sampler.chains)
    resources:
        **plan.resources(STUDYING),
    params:
        settings=plan.settings(
            "joint", lambda a: {"sampler": a.sampler_settings(), **keys(a, "seed", "by")}
        ),
    script:
        "../scripts/joint.py"


rule metropolis:
    input:
        fits=work("data", "analytic"),
    output:
        work=directory("results/{analysis}/work/metropolis"),
        groups="results/{analysis}/joint/metropolis/groups.csv",
        population="results/{analysis}/joint/metropolis/population.csv",
        pooling="results/{analysis}/joint/metropolis/pooling.csv",
        runs="results/{analysis}/joint/metropolis/runs.csv",
        verification="results/{analysis}/joint/metropolis/verification.json",
    log:
        "results/{analysis}/logs/metropolis.log",
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.model == "regression"),
    threads: plan.threads()
    resources:
        **plan.resources(STUDYING),
    params:
        settings=plan.settings("metropolis", lambda a: keys(a, "seed", "by")),
    script:
        "../scripts/metropolis.py"


rule recover:
    input:
        tables=expand("results/{analysis}/recovery.csv", analysis=plan.names(lambda a: a.simulate)),
    log:
        "results/.logs/recover.log",
    retries: 0
    script:
        "../scripts/recover.py"


rule recover_batch:
    output:
        rows="results/{analysis}/work/recover/{batch,[0-9]+}.pickle",
    log:
        "results/{analysis}/logs/recover_batch.{batch}.log",
    resources:
        **plan.resources(STUDYING),
    params:
        settings=batch_settings(
            "recover",
            lambda a: {
                "spec": a.description(),
                "plan": a.simulation_plan(),
                "seed": a.seed,
                **keys(a.recover, "sizes", "spreads"),
            },
        ),
    script:
        "../scripts/recover_batch.py"


rule recovery:
    input:
        batches=batch_files("recover"),
    output:
        table="results/{analysis}/recovery.csv",
        png="results/{analysis}/recovery.png",
        pdf="results/{analysis}/recovery.pdf",
    log:
        "results/{analysis}/logs/recovery.log",
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.simulate),
    resources:
        **plan.resources(),
    params:
        settings=plan.settings("recovery", lambda a: {"size": a.names().size}),
    script:
        "../scripts/recovery.py"


rule calibrate:
    input:
        tables=expand("results/{analysis}/calibration.csv", analysis=CALIBRATED),
    log:
        "results/.logs/calibrate.log",
    retries: 0
    params:
        settings={"skipped": IMPROPER},
    script:
        "../scripts/calibrate.py"


rule calibrate_batch:
    input:
        fits=work("data"),
        program=plan.each(
            lambda a: f"results/.stan/programs/{choose_engine(a.description()).program}"
        ),
    output:
        rows="results/{analysis}/work/calibrate/{batch,[0-9]+}.pickle",
    log:
        "results/{analysis}/logs/calibrate_batch.{batch}.log",
    resources:
        **plan.resources(STUDYING),
    params:
        settings=batch_settings("calibrate", lambda a: {"spec": a.description(), "seed": a.seed}),
    script:
        "../scripts/calibrate_batch.py"


rule calibration:
    input:
        batches=batch_files("calibrate"),
    output:
        table="results/{analysis}/calibration.csv",
        png="results/{analysis}/calibration.png",
        pdf="results/{analysis}/calibration.pdf",
    log:
        "results/{analysis}/logs/calibration.log",
    resources:
        **plan.resources(),
    params:
        settings=plan.settings("calibration", lambda _: {"analyses": len(CALIBRATED)}),
    script:
        "../scripts/calibration.py"
