"""The methods paragraph, and all that is needed to repeat the analysis."""

from collections.abc import Iterator
from typing import Any

import yaml

from partialpool.figures.view import FitView
from partialpool.figures.words import listed, quoted
from partialpool.record import AnalysisRecord
from partialpool.report.table import PROSE, TEXT, Table, from_rows


def subject(record: AnalysisRecord) -> str:
    """One line on what was analysed."""
    analysis, names = record.analysis, record.analysis.names()
    groups = " within ".join(quoted(name) for name in (names.group, names.parent) if name)
    each = f", for each {quoted(analysis.by)}" if analysis.by else ""
    outcome = f"the {names.outcome}" if analysis.measure else quoted(names.outcome)
    source = analysis.data or "simulated data"
    return f"Hierarchical {analysis.model} model of {outcome} by {groups}{each}, from {source}."


def _likelihood(view: FitView) -> str:
    analysis, outcome = view.analysis, quoted(view.analysis.names().outcome)
    if view.headline.term.support == "probability":
        return f"Counts of {outcome} were modelled as binomial"
    if view.headline.term.support == "positive":
        exposure = f", with {quoted(analysis.exposure)} as exposure" if analysis.exposure else ""
        return f"Counts of {outcome} were modelled as Poisson{exposure}"
    if view.data.se is not None:
        what = f"the {analysis.names().outcome}" if analysis.measure else outcome
        return f"Estimates of {what} were modelled as normal, with their standard errors taken as known"
    sd = f"a known sd of {analysis.known_sd:g}" if analysis.known_sd else "one residual sd (sigma)"
    return f"Values of {outcome} were modelled as normal, with {sd}"


def _hierarchy(view: FitView) -> Iterator[str]:
    support, population = view.headline.term.support, view.family.population
    groups, outer = view.groups.noun, view.levels[0].noun
    if support == "real" and view.data.varying is not None:
        tied = "correlated" if any(name.startswith("rho") for name in population) else "independent"
        yield f"Each {groups.one} had its own intercept and slope on {quoted(view.data.varying.column)}, drawn from {tied} normal distributions (means mu, sds tau)."
    elif support == "real":
        yield f"The true values of the {groups.many} were drawn from a normal distribution (mean mu, sd tau)."
    if view.family.latent_count:
        link = "log odds" if support == "probability" else "log rates"
        yield f"The {link} of the {outer.many} were drawn from a normal distribution (mean mu, sd tau)."
    for name, distribution in (("concentration", "beta"), ("shape", "gamma")):
        if name in population:
            centre = (
                f"centred on their {outer.one}, with a common {name}"
                if view.parents
                else f"with a mean (rate) and a {name}"
            )
            yield f"The rates of the {groups.many} were drawn from a {distribution} distribution {centre}."
    if view.analysis.covariates:
        yield f"The model adjusted for {listed([quoted(c) for c in view.analysis.covariates])}, with coefficients common to all {groups.many}."
    if view.analysis.expected:
        yield f"The logit of {quoted(view.analysis.expected)} was an offset."
    if len(view.family.terms) > len(view.quantities) and (
        view.analysis.covariates or view.analysis.expected
    ):
        yield "Rates were standardised to the case mix of the whole data set."


def _priors(view: FitView) -> str:
    def rounded(prior: Any) -> str:
        numbers = ", ".join(
            f"{value:.{4 if abs(value) < 1e4 else 12}g}" for value in prior.arguments
        )
        return f"{prior.name}({numbers})" if numbers else prior.name

    priors = [f"{name} ~ {rounded(prior)}" for name, prior in view.family.priors.items()]
    return f"The priors were {listed(priors, 8)}, each restricted to its parameter's range."


def paragraph(view: FitView, verification: dict[str, Any]) -> str:
    assert view.fit.solution and view.fit.verdict
    versions, settings, accuracy = (
        verification["versions"],
        view.sample.settings,
        view.fit.solution.accuracy,
    )
    checks = {check.name: check.value for check in view.fit.verdict.checks}
    largest = max(check.value for check in view.fit.verdict.checks if check.kind == "agreement")
    levels = " in ".join(level.noun.counted(len(level.units)) for level in view.levels[::-1])
    sentences = [
        f"We fitted a Bayesian hierarchical model (Gelman et al., Bayesian Data Analysis, 3rd edition, chapter 5) to {levels}, using partialpool {versions['partialpool']}.",
        f"{_likelihood(view)}.",
        *_hierarchy(view),
        _priors(view),
        f"Posterior summaries were computed by {accuracy.method} over the population's parameters, with the group effects integrated out.",
        f"They were checked against Stan's No-U-Turn sampler (CmdStan {versions['cmdstan']}; {settings['chains']} chains of {settings['draws']:,} draws after {settings['warmup']:,} of warm-up), which had no divergent transitions, R-hat at most {checks['r_hat']:.3f} and bulk effective sample sizes of at least {checks['ess_bulk']:,.0f}.",
        f"The largest of {len(view.fit.verdict.comparisons):,} differences between the two was {largest:.1f} Monte Carlo standard errors.",
        "Ranks and differences between groups come from the sampler's draws.",
        "We report posterior medians for the population and, where they exist, means for groups, with central 95% credible intervals.",
    ]
    return " ".join(sentences)


def check_table(checks: list[dict[str, Any]]) -> Table:
    rows = [
        [c["name"].replace("_", " "), "passed" if c["passed"] else "FAILED", c["detail"]]
        for c in checks
    ]
    return Table(
        "Checks of the computation",
        from_rows({"Check": TEXT, "Result": TEXT, "Detail": PROSE}, rows),
    )


def _as_yaml(content: dict[str, Any]) -> str:
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True, width=100)


def config_text(record: AnalysisRecord) -> str:
    """A config that repeats this analysis, with every prior written out."""
    analysis = record.analysis
    keys = analysis.model_dump(mode="json", exclude_defaults=True, exclude={"recover", "calibrate"})
    if analysis.simulate and "varying" in analysis.model_fields_set:
        keys["varying"] = list(analysis.varying)  # an empty list is not the simulator's default
    # A simulation draws from its priors, and its defaults follow the data that it makes.
    if record.verification.get("priors") and not analysis.simulate:
        keys["priors"] = record.verification["priors"]
    return _as_yaml({"analyses": {record.name: keys | {"seed": analysis.seed}}})


def provenance(record: AnalysisRecord) -> Table:
    verification = record.verification
    source = verification["input"] or {}

    def pairs(key: str, joint: str = " ") -> str:
        return ", ".join(f"{k}{joint}{v}" for k, v in (verification.get(key) or {}).items() if v)

    rows = [
        ["Input", source.get("file", "simulated" * bool(source))],
        ["SHA-256", source.get("sha256", "")],
        ["Seed", str(verification["seed"])],
        ["Priors", pairs("priors", " ~ ")],
        ["Sampler", pairs("sampler")],
        ["Versions", pairs("versions")],
    ]
    return Table(
        "Provenance", from_rows({"Item": TEXT, "Value": PROSE}, [row for row in rows if row[1]])
    )
