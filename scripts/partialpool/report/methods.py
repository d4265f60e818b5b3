"""A methods paragraph for a paper."""

from collections.abc import Iterator

from partialpool.figures.quantities import is_adjusted
from partialpool.figures.view import FitView
from partialpool.figures.words import listed
from partialpool.model.priors.grammar import Prior
from partialpool.model.words import describe_terms
from partialpool.report.transformations import transformations


def _likelihood(view: FitView) -> str:
    analysis, outcome = view.analysis, view.analysis.names().outcome
    size = view.called(analysis.size_column) if analysis.size_column else None
    if view.data.se is not None:
        size = "known standard errors"
    elif view.model.known_sd:
        size = f"a known sd of {view.model.known_sd:g}"
    words = f"the {outcome}" if analysis.measure else view.called(outcome)
    words = "Fisher's z" if analysis.measure == "correlation" else words
    return view.model.likelihood.describe(words, size)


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
    return f"{prior.name}({numbers})" if numbers else prior.name


def _computation(view: FitView, cmdstan: str) -> str:
    verdict, solution, settings = view.fit.verdict, view.fit.solution, view.sample.settings
    assert verdict and solution
    checks = {check.name: check.value for check in verdict.checks}
    largest = max(check.value for check in verdict.checks if check.kind == "agreement")
    return (
        f"Posterior summaries were computed by {solution.accuracy.method} over the population's "
        "parameters, with the group effects integrated out. They were checked against Stan's "
        f"No-U-Turn sampler (CmdStan {cmdstan}; {settings['chains']} chains of "
        f"{settings['draws']:,} draws after {settings['warmup']:,} of warm-up), which had "
        f"{checks['divergences']:.0f} divergent transitions, a largest R-hat of "
        f"{checks['r_hat']:.3f} and a smallest bulk effective sample size of "
        f"{checks['ess_bulk']:,.0f}. The largest of {len(verdict.comparisons):,} differences "
        f"between the two was {largest:.1f} Monte Carlo standard errors."
    )


def _reporting(view: FitView) -> Iterator[str]:
    likelihood = view.model.likelihood
    if held_as := view.headline.scale.held_as:
        yield (
            f"Summaries were computed on the {held_as} scale, and then transformed back to the "
            f"{view.headline.short}."
        )
    elif likelihood.ratio_name and view.data.covariates:
        yield (
            f"Covariates acted on the {likelihood.link_name}, and each coefficient is reported by "
            f"its exponential, the {likelihood.ratio_name}."
        )
    if view.fit.findings and view.fit.findings.small_studies:
        yield (
            "Small-study effects were tested by Egger's method, as a random-effects regression of "
            "the estimates on their standard errors, fitted by restricted maximum likelihood."
        )


def paragraph(view: FitView, versions: dict[str, str]) -> str:
    priors = [f"{name} ~ {_rounded(prior)}" for name, prior in view.engine.priors.items()]
    sentences = [
        "We fitted a Bayesian hierarchical model (Gelman et al., Bayesian Data Analysis, 3rd "
        f"edition, chapter 5) to {view.extent}, using partialpool {versions['partialpool']}.",
        _likelihood(view),
        *transformations(view),
        *describe_terms(view.model, [level.noun for level in view.levels], view.called),
        *_adjustment(view),
        f"The priors were {listed(priors, 8)}, each restricted to its parameter's range.",
        _computation(view, versions["cmdstan"]),
        "Ranks and differences between groups come from the sampler's draws. We report posterior "
        "medians for the population and, where they exist, means for groups, with central 95% "
        "credible intervals.",
        *_reporting(view),
    ]
    return " ".join(sentences)
