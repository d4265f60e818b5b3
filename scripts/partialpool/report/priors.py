"""How the answers depend on the priors, in the reader's words and units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partialpool.checks.sensitivity import DRIVEN, NEW_GROUP, POPULATION
from partialpool.figures.scales import Interval, Scale
from partialpool.figures.view import FitView
from partialpool.figures.words import capital, listed, quoted
from partialpool.report.table import PROSE, TEXT, Table, from_rows

_SAFE = 0.5  # of the influence at which an answer is flagged


@dataclass(frozen=True)
class _Answer:
    """A row of the table of sensitivity."""

    topic: str
    words: str
    scale: Scale
    decimals: int
    versions: dict[str, Interval]  # by the prefix of their columns
    floor: float = -np.inf

    def text(self, prefix: str, lead: str = "") -> str:
        found = self.versions[prefix]
        if found.low < self.floor < found.high:
            middle, high = (self.scale.text(v, self.decimals) for v in (found.middle, found.high))
            return f"{middle} ({lead}up to {high})"
        return self.scale.estimate(found, lead, self.decimals)


def _answer(view: FitView, row: Any) -> _Answer:
    versions = {
        prefix: Interval(*(row[prefix + q] for q in ("q50", "q2.5", "q97.5")))
        for prefix in ("", "changed_", "opposite_")
    }
    if row["of"] == POPULATION:
        parameter = view.parameters[row["parameter"]]
        words, scale = f"the {parameter.words}", parameter.scale
        return _Answer(words, words, scale, scale.decimals(versions[""]), versions)
    quantity = next(q for q in view.quantities if q.term.name == row["parameter"])
    scale, noun = quantity.scale.spelled, view.groups.noun
    if row["of"] == NEW_GROUP:
        words = f"the {quantity.short} of a new {noun.one}"
        return _Answer(words, words, scale, scale.decimals(versions[""]), versions, quantity.floor)
    # A group's estimate is its mean everywhere else, so it moves as far as its median does.
    unit, median = row["unit"], versions[""].middle
    estimate = view.pooled(quantity).middle[unit]
    is_bounded = quantity.term.support != "real" and median > 0

    def moved(own: Interval) -> Interval:
        middle = estimate * (own.middle / median) if is_bounded else estimate + own.middle - median
        return own._replace(middle=np.clip(middle, own.low, own.high))

    return _Answer(
        f"the estimates of the {noun.many} themselves",
        f"the {quantity.short} of {quoted(view.labels[unit])}",
        scale,
        view.decimals(quantity)[unit],
        {prefix: moved(own) for prefix, own in versions.items()},
    )


def driven_sentences(view: FitView) -> str:
    """For a table that has a flagged row."""
    assert view.fit.findings
    table = view.fit.findings.sensitivity
    driven = table[table["flagged"]]
    topics = listed([_answer(view, row).topic for _, row in driven.iterrows()])
    row = driven.iloc[int(driven["influence"].argmax())]
    worst, prior = _answer(view, row), view.parameters[row["prior"]]
    text = (
        f"{DRIVEN}: the data do not settle {topics}. As fitted, {worst.words} is "
        f"{worst.text('', '95% interval ')}. With a prior that favours "
        f"{prior.towards(row['direction'])}, it would be {worst.text('changed_')}"
    )
    if not np.isnan(row["opposite_q50"]):
        text += f", and with the opposite one, {worst.text('opposite_')}"
    is_safe = (table["influence"][table["unit"] >= 0] < _SAFE).all()
    safe = f" The estimates of the {view.groups.noun.many} themselves depend on it much less."
    return f"{text}." + safe * bool(is_safe)


def sensitivity_table(view: FitView) -> Table:
    assert view.fit.findings
    rows = []
    for _, row in view.fit.findings.sensitivity.iterrows():
        answer, prior = _answer(view, row), view.parameters[row["prior"]]
        change = f"{capital(prior.towards(row['direction']))} ({prior.name})"
        cells = [capital(answer.words), answer.text(""), change, answer.text("changed_")]
        rows.append([*cells, "flagged" * bool(row["flagged"])])
    headings = {"Answer": TEXT, "As fitted": PROSE, "It moves most if the prior favours": PROSE}
    headings |= {"It would then be": PROSE, "Result": TEXT}
    note = "Brackets hold 95% intervals. Each prior is moved by about its own sd, or twofold."
    return Table("Prior sensitivity", from_rows(headings, rows), [note])
