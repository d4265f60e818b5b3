"""A methods paragraph for a paper."""

from collections.abc import Iterator
from dataclasses import replace

from partialpool.figures.quantities import is_adjusted
from partialpool.figures.shares import shares_of
from partialpool.figures.view import FitView
from partialpool.figures.words import has_sizes, listed
from partialpool.model.priors.grammar import Prior
from partialpool.model.words import describe_terms
from partialpool.report.transformations import scoring, transformations


def _likelihood(view: FitView) -> str:
    analysis, outcome = view.analysis, view.analysis.names().outcome
    is_sized = analysis.size_column or (analysis.formula and has_sizes(analysis))
    size = view.called(analysis.names().size) if is_sized else None
    if view.data.se is not None:
        size = "known standard errors" + " and a further spread (sigma)" * view.model.dispersed
    elif view.model.known_sd:
        size = f"a known sd of {view.model.known_sd:g}"
    words = f"the {outcome}" if analysis.measure else view.called(outcome)
    words = "Fisher's z" if analysis.measure == "correlation" else words
    return view.model.likelihood.describe(words, size)


def _formula(view: FitView) -> Iterator[str]:
    if formula := view.model.formula:
        if view.model.from_keys:
            formula = f"{view.analysis.names().outcome} ~{formula.partition('~')[2]}"
        yield f"In the notation of lme4, the model was {formula}."


def _terms(view: FitView) -> Iterator[str]:
    model = view.model
    if coding := view.data.coding:  # only the columns say which of a term's effects are correlated
        pairs = zip(model.terms, coding.varying, strict=True)
        terms = (
            replace(term, correlated=len({c.block for c in own}) < len(own)) for term, own in pairs
        )
        model = replace(model, terms=tuple(terms))
    yield from describe_terms(model, view.nouns, view.called)


def _adjustment(view: FitView) -> Iterator[str]:
    if columns := [view.called(column) for column in view.analysis.covariates]:
        yield (
            f"The model adjusted for {listed(columns)}, with coefficients common to all "
            f"{view.groups.noun.many}."
        )
    if view.analysis.expected:
        yield f"The logit of {view.called(view.analysis.expected)} was an offset."
    if is_adjusted(view.engine):
        yield (
            "Estimates were standardised to the whole data set's mix of whatever varied within "
            f"{view.groups.noun.many}."
        )


def _rounded(prior: Prior) -> str:
    numbers = ", ".join(f"{value:.{4 if abs(value) < 1e4 else 12}g}" for value in prior.arguments)
    return "centred " * prior.centred + (f"{prior.name}({numbers})" if numbers else prior.name)


def _priors(view: FitView) -> str:
    priors = view.engine.priors
    written = [f"{name} ~ {_rounded(prior)}" for name, prior in priors.items()]
    centred = "; a centred one holds for the predictors once they are centred and standardised"
    return (
        f"The priors were {listed(written, 8)}, each restricted to its parameter's range"
        f"{centred * any(prior.centred for prior in priors.values())}."
    )


def _routes(view: FitView) -> tuple[str, str]:
    """What the analytic route's method ran over, and what Stan's sampler did."""
    if not view.formula:
        return "the population's parameters, with the group effects integrated out", ""
    if not view.model.has_sd:
        return (
            "all parameters and effects, from a normal approximation by expectation propagation",
            "It sampled all parameters and effects together. ",
        )
    given = "integrated out exactly" if view.model.family == "gaussian" else "drawn exactly"
    return (
        f"the sds and correlations, given which the coefficients and effects were {given}",
        "It sampled the same, with any large crossed factors, and drew the rest given those. ",
    )


def _computation(view: FitView, cmdstan: str) -> str:
    verdict, solution, settings = view.fit.verdict, view.fit.solution, view.sample.settings
    assert verdict and solution
    checks = {check.name: check.value for check in verdict.checks}
    largest = max(check.value for check in verdict.checks if check.kind == "agreement")
    analytic, sampled = _routes(view)
    return (
        f"Posterior summaries were computed by {solution.accuracy.method} over {analytic}. "
        "They were checked against Stan's "
        f"No-U-Turn sampler (CmdStan {cmdstan}; {settings['chains']} chains of "
        f"{settings['draws']:,} draws after {settings['warmup']:,} of warm-up), which had "
        f"{checks['divergences']:.0f} divergent transitions, a largest R-hat of "
        f"{checks['r_hat']:.3f} and a smallest bulk effective sample size of "
        f"{checks['ess_bulk']:,.0f}. {sampled}The largest of {len(verdict.comparisons):,} "
        f"differences between the two was {largest:.1f} Monte Carlo standard errors."
    )


def _reporting(view: FitView) -> Iterator[str]:
    likelihood = view.model.likelihood
    if held_as := view.headline.scale.held_as:
        yield (
            f"Summaries were computed on the {held_as} scale, and then transformed back to the "
            f"{view.headline.short}."
        )
    elif likelihood.ratio_name and view.predictors:
        yield (
            f"Covariates acted on the {likelihood.link_name}, and each coefficient is reported by "
            f"its exponential, the {likelihood.ratio_name}."
        )
    if view.model.family == "lognormal":
        yield "Means are in the outcome's own units, as exp(log median + sigma²/2)."
    if view.categories:
        yield f"In a mean, {scoring(view)}."
    if shares_of(view):
        yield (
            "Shares of the variance are on the scale of the linear predictor, with any slopes "
            "averaged over the rows."
        )
    if view.fit.findings and view.fit.findings.small_studies:
        yield (
            "Small-study effects were tested by Egger's method, as a random-effects regression of "
            "the estimates on their standard errors, fitted by restricted maximum likelihood."
        )


def paragraph(view: FitView, versions: dict[str, str]) -> str:
    sentences = [
        "We fitted a Bayesian hierarchical model (Gelman et al., Bayesian Data Analysis, 3rd "
        f"edition, chapter 5) to {view.extent}, using partialpool {versions['partialpool']}.",
        *_formula(view),
        _likelihood(view),
        *transformations(view),
        *_terms(view),
        *_adjustment(view),
        _priors(view),
        _computation(view, versions["cmdstan"]),
        "Ranks and differences between groups come from the sampler's draws. We report posterior "
        "medians for the population and, where they exist, means for groups, with central 95% "
        "credible intervals.",
        *_reporting(view),
    ]
    return " ".join(sentences)
