# partialpool: from grouped data to verified estimates and a report.
#
# Each analysis is a set of fits: one, or one for each value of its `by` column. A rule handles them
# all in one job and stores them under work/. A fit that fails is passed on as failed, so that its
# report is still written. Only `publish` and its like then fail. docs/workflow.md has the details.


include: "rules/setup.smk"


localrules:
    all,
    cmdstan,
    compile,
    publish,
    publish_findings,
    complete,
    index,


rule all:
    default_target: True
    input:
        plan.user_files(),
        "results/index.html",
        expand(
            "results/{analysis}/{file}",
            analysis=plan.names(),
            file=[
                "groups.csv",
                "population.csv",
                "results.xlsx",
                "pooling.csv",
                "predictions.csv",
            ],
        ),
        expand("results/{analysis}/posterior.nc", analysis=plan.names(lambda a: not a.by)),
        expand(
            "results/{analysis}/{file}",
            analysis=plan.names(lambda a: a.by),
            file=["posteriors", "work/complete"],
        ),


rule cmdstan:
    output:
        work=directory("results/.stan/cmdstan"),
    log:
        "results/.logs/cmdstan.log",
    params:
        settings=plan.settings("cmdstan", lambda _: {"own": plan.own_cmdstan}),
    script:
        "scripts/cmdstan.py"


rule compile:
    input:
        cmdstan="results/.stan/cmdstan",
    output:
        work=directory("results/.stan/programs/{program}"),
    log:
        "results/.logs/{program}.log",
    params:
        settings=plan.settings(
            "compile", lambda w: {"program": w.program, "source": plan.stan_digest(w.program)}
        ),
    script:
        "scripts/compile.py"


rule ingest:
    input:
        data=plan.each(lambda a: a.data),
    output:
        work=directory("results/{analysis}/work/data"),
    log:
        "results/{analysis}/logs/ingest.log",
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.data),
    resources:
        **plan.resources(),
    params:
        settings=plan.settings(
            "ingest", lambda a: {"reading": a.reading(), "content": plan.fingerprint(a.data)}
        ),
    script:
        "scripts/ingest.py"


rule simulate:
    output:
        work=directory("results/{analysis}/work/data"),
        rows="results/{analysis}/simulated/data.csv",
        truth="results/{analysis}/simulated/truth.csv",
    log:
        "results/{analysis}/logs/simulate.log",
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.simulate),
    resources:
        **plan.resources(),
    params:
        settings=plan.settings(
            "simulate",
            lambda a: {
                "spec": a.description(),
                "plan": a.simulation_plan(),
                "seed": a.seed,
                "names": a.names(),
                "has_sizes": a.model not in ("normal", "regression"),
            },
        ),
    script:
        "scripts/simulate.py"


rule sample:
    input:
        fits=work("data"),
        program=plan.each(
            lambda a: f"results/.stan/programs/{choose_engine(a.description()).program}"
        ),
    output:
        work=directory("results/{analysis}/work/sample"),
        groups="results/{analysis}/stan/groups.csv",
        population="results/{analysis}/stan/population.csv",
    log:
        "results/{analysis}/logs/sample.log",
    threads: plan.threads(lambda a: a.sampler.chains)
    resources:
        **plan.resources(FITTING),
    params:
        settings=plan.settings(
            "sample",
            lambda a: {
                "spec": a.description(),
                "sampler": a.sampler_settings(),
                "seed": a.seed,
                "by": keys(a, "by")["by"],
            },
        ),
    script:
        "scripts/sample.py"


rule analytic:
    input:
        fits=work("data"),
    output:
        work=directory("results/{analysis}/work/analytic"),
        groups="results/{analysis}/analytic/groups.csv",
        population="results/{analysis}/analytic/population.csv",
    log:
        "results/{analysis}/logs/analytic.log",
    threads: plan.analytic_threads()
    resources:
        **plan.resources(FITTING),
    params:
        settings=plan.settings(
            "analytic",
            lambda a: {"spec": a.description(), "seed": a.seed, "by": keys(a, "by")["by"]},
        ),
    script:
        "scripts/analytic.py"


rule verify:
    input:
        fits=work("data", "sample", "analytic"),
    output:
        work=directory("results/{analysis}/work/verify"),
        verification=report("results/{analysis}/verification.json", category="{analysis}"),
    log:
        "results/{analysis}/logs/verify.log",
    threads: plan.threads()
    resources:
        **plan.resources(),
    params:
        settings=plan.settings("verify", lambda a: {"seed": a.seed, "by": keys(a, "by")["by"]}),
    script:
        "scripts/verify.py"


rule decide:
    input:
        fits=VERIFIED,
    output:
        work=directory("results/{analysis}/work/decide"),
    log:
        "results/{analysis}/logs/decide.log",
    threads: plan.threads()
    resources:
        **plan.resources(),
    params:
        settings=plan.settings(
            "decide",
            lambda a: keys(a, "by", "seed", "better", "threshold", "baseline")
            | {"log_ratio": is_log_ratio(a)},
        ),
    script:
        "scripts/decide.py"


rule publish:
    input:
        fits=work("decide"),
    output:
        groups=report("results/{analysis}/groups.csv", category="{analysis}"),
        population=report("results/{analysis}/population.csv", category="{analysis}"),
        workbook="results/{analysis}/results.xlsx",
    log:
        "results/{analysis}/logs/publish.log",
    retries: 0
    script:
        "scripts/publish.py"


rule pooling:
    input:
        fits=VERIFIED,
    output:
        work=directory("results/{analysis}/work/pooling"),
    log:
        "results/{analysis}/logs/pooling.log",
    threads: plan.threads()
    resources:
        **plan.resources(),
    params:
        settings=plan.settings("pooling", lambda a: keys(a, "by", "seed")),
    script:
        "scripts/pooling.py"


rule findings:
    input:
        fits=VERIFIED,
        predict=plan.each(lambda a: [a.predict] if a.predict else []),
    output:
        work=directory("results/{analysis}/work/findings"),
    log:
        "results/{analysis}/logs/findings.log",
    threads: plan.threads()
    resources:
        **plan.resources(),
    params:
        settings=plan.settings(
            "findings",
            lambda a: keys(a, "by", "seed")
            | {"log_ratio": is_log_ratio(a), "reading": a.reading()}
            | {"content": plan.fingerprint(a.predict)},
        ),
    script:
        "scripts/findings.py"


rule publish_findings:
    input:
        fits=work("pooling", "findings"),
        published=ancient("results/{analysis}/groups.csv"),
    output:
        pooling=report("results/{analysis}/pooling.csv", category="{analysis}"),
        predictions=report("results/{analysis}/predictions.csv", category="{analysis}"),
    log:
        "results/{analysis}/logs/publish_findings.log",
    retries: 0
    script:
        "scripts/publish.py"


rule posterior:
    input:
        fits=VERIFIED,
        published=ancient("results/{analysis}/groups.csv"),
    output:
        posterior="results/{analysis}/posterior.nc",
    log:
        "results/{analysis}/logs/posterior.log",
    wildcard_constraints:
        analysis=plan.pattern(lambda a: not a.by),
    threads: plan.threads()
    resources:
        **plan.resources(),
    params:
        settings=plan.settings("posterior", lambda a: keys(a, "seed")),
    script:
        "scripts/posterior.py"


use rule posterior as posteriors with:
    output:
        posterior=directory("results/{analysis}/posteriors"),
    wildcard_constraints:
        analysis=plan.pattern(lambda a: a.by),


rule complete:
    input:
        fits=EXPLAINED,
        published=ancient("results/{analysis}/groups.csv"),
    output:
        marker="results/{analysis}/work/complete",
    log:
        "results/{analysis}/logs/complete.log",
    retries: 0
    script:
        "scripts/complete.py"


rule figures:
    input:
        fits=EXPLAINED,
        verification="results/{analysis}/verification.json",
    output:
        work=directory("results/{analysis}/work/figures"),
        figures=report(
            directory("results/{analysis}/figures"),
            patterns=["{name}.png"],
            category="{analysis}",
            subcategory="figures",
        ),
    log:
        "results/{analysis}/logs/figures.log",
    resources:
        **plan.resources(),
    params:
        settings=plan.settings("figures", whole_analysis),
    script:
        "scripts/figures.py"


rule report:
    input:
        fits=EXPLAINED + work("figures"),
        verification="results/{analysis}/verification.json",
    output:
        page=report("results/{analysis}/report.html", category="{analysis}"),
        summary="results/{analysis}/work/summary.json",
    log:
        "results/{analysis}/logs/report.log",
    resources:
        **plan.resources(),
    params:
        settings=plan.settings("report", whole_analysis),
    script:
        "scripts/report.py"


rule index:
    input:
        pages=expand("results/{analysis}/report.html", analysis=plan.names()),
        summaries=expand("results/{analysis}/work/summary.json", analysis=plan.names()),
    output:
        page="results/index.html",
    log:
        "results/.logs/index.log",
    params:
        settings=plan.settings("index", lambda _: {"analyses": plan.names()}),
    script:
        "scripts/index.py"


include: "rules/studies.smk"
include: "rules/closing.smk"
