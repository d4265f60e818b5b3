"""What stands beside the answer, and what the checks of the model found."""

from collections.abc import Iterator

from partialpool.config import Analysis
from partialpool.figures.scales import number, p_value, two_digits
from partialpool.figures.view import FitView
from partialpool.figures.words import listed, quoted
from partialpool.record import FitRecord

STEPS = {
    "ingest": "reading the data",
    "simulate": "simulating the data",
    "sample": "setting up or sampling the model",
    "analytic": "solving the model analytically",
    "verify": "verification",
    "decide": "ranking and comparing the groups",
    "pooling": "comparing ways of pooling",
    "findings": "predicting and checking the model",
    "figures": "drawing the figures",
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
    columns = [quoted(column) for column in analysis.covariates]
    if analysis.expected:
        columns.append(f"the risks in {quoted(analysis.expected)}")
    if columns:
        return f"{listed(columns)}. Other differences in cases may still be at work."
    allowed = [quoted(column) for column in (analysis.slope, analysis.exposure) if column]
    but = f" but {listed(allowed)}" if allowed else ""
    return f"Nothing{but}. Differences between groups may reflect differences in their cases."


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


def cautions(view: FitView) -> list[str]:
    texts = [finding.text for finding in view.fit.findings.flags] if view.fit.findings else []
    if view.fit.pooling and (outliers := outlier_sentence(view)):
        # The predictive check of the extremes tends to name the same group again.
        named = [f'"{label}" is ' for label in view.fit.pooling.held_out.outliers["group"][:5]]
        return [outliers, *(text for text in texts if not any(name in text for name in named))]
    return texts


def coded_cautions(view: FitView) -> list[tuple[str, str]]:
    """Every caution of the report, after a code for its kind."""
    warnings = design_warnings(view.analysis, view.fit)
    topics = (
        {flag.text: flag.topic for flag in view.fit.findings.flags} if view.fit.findings else {}
    )
    coded = [(topics.get(text, "outlier"), text) for text in cautions(view)]
    return [*(("design", text) for text in warnings), *coded]


def findings_on(view: FitView, topic: str) -> list[tuple[bool, str]]:
    """Each sentence, and whether it is a flag."""
    found = view.fit.findings.sentences if view.fit.findings else ()
    return [(finding.flagged, finding.text) for finding in found if finding.topic == topic]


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
        yield False, f"{verdict} {scores}"
    yield from ((False, note) for note in found.notes)


def classical_sentence(view: FitView) -> str:
    assert view.fit.pooling
    test, noun = view.fit.pooling.classical, view.groups.noun
    if test.choice is None:
        return ""
    p = p_value(test.table["p_value"].iloc[0])
    stated = f"p {p[0]} {p[1:]}" if p.startswith("<") else f"p = {p}"
    if test.i_squared is not None:
        stated += f"; I² = {test.i_squared:.0%}"
    outcome = (
        f"finds differences ({stated}), so it would leave each {noun.one} to its own data"
        if test.choice == "none"
        else f"finds no differences ({stated}), so it would give all {noun.many} one value"
    )
    name = test.name if "'s" in test.name else f"The {test.name}"
    return f"{name} {outcome}. The hierarchy need not choose between those extremes."
