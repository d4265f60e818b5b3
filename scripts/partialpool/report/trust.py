"""What stands beside the answer, and what the checks of the model found."""

from collections.abc import Iterator

from partialpool.checks.results import Finding
from partialpool.checks.sensitivity import DRIVEN
from partialpool.checks.small_studies import FEWEST_STUDIES
from partialpool.config import Analysis
from partialpool.figures.nouns import noun_of
from partialpool.figures.scales import Interval, number, stated_p, two_digits
from partialpool.figures.view import FitView
from partialpool.figures.words import called, listed, quoted
from partialpool.record import FitRecord
from partialpool.report import priors

_WEAK_EVIDENCE = 0.1  # the p below which a small-study trend is worth a word
STEPS = {
    "ingest": "reading the data",
    "simulate": "simulating the data",
    "sample": "setting up or sampling the model",
    "analytic": "solving the model analytically",
    "verify": "verification",
    "decide": "ranking and comparing the groups",
    "pooling": "comparing ways of pooling",
    "findings": "predicting and checking the model",
    "report": "drawing the figures",
}


def failed_step(fit: FitRecord) -> str:
    return STEPS.get(str(fit.outcome.failed_in), str(fit.outcome.failed_in))


def design_warnings(analysis: Analysis, fit: FitRecord) -> tuple[str, ...]:
    """The notes which say that the analysis may answer the wrong question."""
    if analysis.levels < 3 or not analysis.data or (data := fit.data) is None:
        return ()
    from partialpool.data.grouping import Grouping, arm_warning

    grouping = Grouping(data.labels, data.group, data.parent_labels, data.parent)
    return arm_warning(grouping, analysis.group)


def adjustment(analysis: Analysis) -> str:
    predictors, others = analysis.covariates, [*analysis.varying] or [analysis.slope or ""]
    if analysis.formula:
        formula = analysis.parsed_formula
        lead = list(formula.bars)[analysis.lead or 0]
        predictors = formula.predictors
        others = [":".join(own) for own in formula.bars if not set(own) & set(lead)]
    columns = [called(analysis, column) for column in predictors]
    if analysis.expected:
        columns.append(f"the risks in {called(analysis, analysis.expected)}")
    if columns:
        return f"{listed(columns)}. Other differences in cases may still be at work."
    exposure = analysis.names().size if analysis.exposure_in_formula else analysis.exposure
    allowed = [called(analysis, column) for column in (*others, exposure) if column]
    but = f" but {listed(allowed)}" if allowed else ""
    noun = noun_of(analysis, analysis.names().group)
    if noun.is_option:
        return f"Nothing{but}. That is sound if the {noun.many} were assigned at random."
    return f"Nothing{but}. Differences between {noun.many} may reflect differences in their cases."


def outlier_sentence(view: FitView) -> str | None:
    outliers = view.fit.pooling.held_out.outliers if view.fit.pooling else ()
    if isinstance(outliers, tuple) or not len(outliers):
        return None
    pairs = zip(outliers["unit"], outliers["p_below"], strict=True)
    names = [f"{quoted(view.labels[u])} ({'high' if p > 0.5 else 'low'})" for u, p in pairs]
    them = "it" if len(names) == 1 else "them"
    return (
        f"{view.groups.noun.are(len(names))} far from what the others predict: "
        f"{listed(names, 5)}. Check the data; if right, pooling may pull {them} in too far."
    )


def _worded(view: FitView, finding: Finding) -> str:
    if finding.template == DRIVEN:
        return priors.driven_sentences(view)
    text = finding.worded(view.groups.noun.one, view.groups.noun.many, view.called)
    for panel in view.panels[1:]:  # the checks know the other factors only by their names
        name, noun = view.called(panel.model.groups.factor), panel.groups.noun
        text = text.replace(f"levels of {name}", noun.many).replace(f"level of {name}", noun.one)
    return text


def too_narrow(view: FitView) -> list[str]:
    """To go before any group is named, if a check found that intervals are too narrow."""
    flags = view.fit.findings.flags if view.fit.findings else ()
    text = (
        f"A check finds that intervals are too narrow here, so the {view.groups.noun.many} named "
        "below may differ only by chance, and the probabilities are too sure."
    )
    return [text] * any(flag.too_narrow for flag in flags)


def below_floor(view: FitView) -> list[str]:
    new, outcome = view.new_group(view.headline), view.called(view.analysis.names().outcome)
    if new is None or new.low >= view.headline.floor:
        return []
    return [
        f"The model allows a new {view.groups.noun.one} a mean {outcome} below 0, though the data "
        "have no such value, so predictions give only their upper limit. If it cannot be "
        "negative, its logarithm will suit the model better."
    ]


def small_study_findings(view: FitView) -> list[tuple[bool, str]]:
    if view.fit.findings is None or view.data.se is None:
        return []
    found, many = view.fit.findings.small_studies, view.groups.noun.many
    if found is None:
        return [
            (
                False,
                f"There is no test: it needs {FEWEST_STUDIES} {many}, one more for each covariate, "
                "and standard errors that differ and are not themselves a covariate.",
            )
        ]
    quantity = view.headline
    test = f"Egger's regression test: z = {number(found.z, 2)}, {stated_p(found.p_value)}"
    seen = f"Less precise {many} report {'higher' if found.z > 0 else 'lower'} values ({test})."
    if found.flagged:
        text = (
            f"{seen} Small {many} with unwelcome results may have gone unpublished, or small ones "
            f"may differ in some other way, so the overall {quantity.short} may mislead. The trend "
            f"points to {quantity.scale.estimate(Interval(*found.limit), '95% interval ')} for a "
            "very large one."
        )
        if view.analysis.likelihood == "normal":
            text += (
                " With few events, the normal approximation can itself cause such a trend. Remove "
                "`likelihood: normal` for a test that allows for this."
            )
    elif found.p_value >= _WEAK_EVIDENCE:
        text = f"Less precise {many} do not clearly differ from more precise ones ({test})."
    elif found.p_by_size is not None and found.p_by_size >= _WEAK_EVIDENCE:
        text = (
            f"{seen} With counts, chance can tie an effect to its standard error, and there is no "
            f"clear trend with the sizes of the arms ({stated_p(found.p_by_size)})."
        )
    else:
        text = f"{seen} That is weak evidence, so look at the funnel plot."
    return [(found.flagged, text)]


def cautions(view: FitView) -> list[tuple[str, str]]:
    """Those beside the answer, each after a code for its kind."""
    flags = view.fit.findings.flags if view.fit.findings else ()
    found = [("small_studies", text) for flagged, text in small_study_findings(view) if flagged]
    named: list[str] = []
    if view.fit.pooling and (outliers := outlier_sentence(view)):
        found.append(("outlier", outliers))
        # The predictive check of the extremes tends to name the same group again.
        named = [f"“{label}” is " for label in view.fit.pooling.held_out.outliers["group"][:5]]
    worded = ((flag.topic, _worded(view, flag)) for flag in flags)
    found += [(code, text) for code, text in worded if not any(name in text for name in named)]
    return found + [("fit", text) for text in below_floor(view)]


def coded_cautions(view: FitView) -> list[tuple[str, str]]:
    """Every caution of the report."""
    warnings = design_warnings(view.analysis, view.fit)
    return [*(("design", text) for text in warnings), *cautions(view)]


def findings_on(view: FitView, *topics: str) -> list[tuple[bool, str]]:
    """Each sentence, and whether it is a flag."""
    found = view.fit.findings.sentences if view.fit.findings else ()
    return [(own.flagged, _worded(view, own)) for own in found if own.topic in topics]


def held_out_findings(view: FitView) -> Iterator[tuple[bool, str]]:
    if view.fit.pooling is None:
        return
    found, noun = view.fit.pooling.held_out, view.groups.noun
    if outliers := outlier_sentence(view):
        yield True, outliers
    elif found.scored:
        yield False, f"Left out in turn and predicted from the rest, no {noun.one} is an outlier."
    if found.scored:
        predicts = f"predicts a left-out {noun.one} better"
        verdict = {
            "hierarchical": f"Partial pooling {predicts} than complete pooling.",
            "complete": f"Complete pooling {predicts} than partial pooling.",
            None: f"It is not clear whether partial or complete pooling {predicts}.",
        }[found.favours]
        scores = (
            f"The log scores, where higher is better, are {number(found.log_score, 1)} (partial) "
            f"and {number(found.log_score_complete, 1)} (complete); their difference has a "
            f"standard error of {two_digits(found.difference_se)}."
        )
        if found.favours and abs(found.difference) < 2 * found.difference_se:
            scores += " A few large gaps make that error, and they lie on the same side."
        yield False, f"{verdict} {scores}"
    yield from ((False, note) for note in found.notes)


def classical_sentence(view: FitView) -> str:
    assert view.fit.pooling
    test, noun = view.fit.pooling.classical, view.groups.noun
    if test.choice is None:
        return ""
    stated = stated_p(test.table["p_value"].iloc[0])
    if test.i_squared is not None:
        stated += f"; I² = {test.i_squared:.0%}"
    outcome = (
        f"finds differences ({stated}), so it would leave each {noun.one} to its own data"
        if test.choice == "none"
        else f"finds no differences ({stated}), so it would give all {noun.many} one value"
    )
    name = test.name if "'s" in test.name else f"The {test.name}"
    return f"{name} {outcome}. The hierarchy need not choose between those extremes."
