"""One effect per study, from a row per study, per arm or per subject."""

from dataclasses import replace

import numpy as np

from partialpool.arrays import Bools, Floats, Ints, sum_by
from partialpool.data import measures
from partialpool.data.grouping import group_rows
from partialpool.data.labels import find_label
from partialpool.data.numbers import Numbers
from partialpool.data.outcomes import successes_and_trials
from partialpool.data.rows import Rows
from partialpool.data.table import counted, some
from partialpool.errors import UserError
from partialpool.model.arms import Arms
from partialpool.model.description import COUNT_MEASURES
from partialpool.model.likelihoods.by_measure import EXACT


def study_effects(rows: Rows) -> tuple[Rows, Floats, Floats, Arms | None]:
    """A row for each study that gives an effect, those effects, and their standard errors.

    Under an exact likelihood the arms' counts come last, and the effects are only for show.
    """
    measure = str(rows.reading.measure)
    rows, arms = _from_long_rows(rows) if rows.reading.arm else (rows, _from_wide_rows(rows))
    usable = (arms[-1] > 0).all(axis=0)
    reason = "an arm with no subjects"
    if measure not in COUNT_MEASURES:
        _, sd, n = arms
        least = 1 if measure == "standardized_mean_difference" or not _by_subject(rows) else 2
        usable &= (n >= least).all(axis=0) & (n.sum(axis=0) > 3) & (sd > 0).any(axis=0)
        reason = "too few subjects in an arm, or no variation, to give a standard error"
    if not usable.all():
        note = f"Left out {counted(int((~usable).sum()), 'comparison')} with {reason}"
        rows = rows.without(~usable).noting(f"{note}: {_studies(rows, ~usable)}.")
        if not usable.any():
            raise UserError(f"{rows.place.file}: no group compares two arms. {rows.notes[-1]}")
        arms = arms[:, :, usable]

    if rows.reading.has_exact_arms:
        counts = Arms(arms[0], arms[1])
        return _noting_empty(rows, counts), *measures.estimates_to_show(measure, counts), counts
    if measure in COUNT_MEASURES:
        effect, variance = measures.from_counts(measure, *arms)
        if (zero := measures.has_zero_cell(*arms)).any():
            rows = rows.noting(
                f"Added 0.5 to all four cells of {counted(int(zero.sum()), 'comparison')} with a "
                f"zero cell, as metafor does: {_studies(rows, zero)}."
            )
    else:
        effect, variance = measures.from_means(measure, *arms)
    if measure == "standardized_mean_difference":
        rows = rows.noting("Effects are Hedges' g, corrected for small samples as metafor does.")
    return rows, effect, np.sqrt(variance), None


def _noting_empty(rows: Rows, counts: Arms) -> Rows:
    empty = ~EXACT[str(rows.reading.measure)].informative(counts)
    if not empty.any():
        return rows
    kind = "no events" + " or nothing but events" * bool(counts.has_events[empty].any())
    if empty.all():
        raise UserError(
            f"{rows.place.file}: every comparison has {kind}, so the data say nothing "
            "of a ratio. `measure: risk_difference` can still show how small the difference is."
        )
    return rows.noting(
        f"In {counted(int(empty.sum()), 'comparison')} with {kind}, the data say nothing of a "
        f"ratio, and the estimate rests on the others: {_studies(rows, empty)}."
    )


def _by_subject(rows: Rows) -> bool:
    return rows.reading.arm is not None and rows.reading.n is None


def _studies(rows: Rows, which: Bools) -> str:
    labels = rows.texts[rows.reading.group[0]]
    return some([labels.texts[code] for code in labels.codes[which][:6]])


def _from_wide_rows(rows: Rows) -> Floats:
    """Statistics by arm by study: events and trials, or mean, sd and n."""
    arms: list[tuple[Floats, ...]] = []
    for arm in (rows.reading.treated, rows.reading.control):
        assert arm
        if arm.events:
            arms.append(successes_and_trials(rows, arm.events, arm.trials))
        else:
            assert arm.mean and arm.sd and arm.n
            arms.append((rows.values(arm.mean), rows.positive(arm.sd), rows.counts(arm.n)))
    return np.stack(arms, axis=1)


def _split_arms(rows: Rows) -> tuple[Rows, Bools]:
    """The rows of the two compared arms, and which of them are controls."""
    arm = rows.reading.arm
    assert arm
    labels = rows.labels(arm.column)
    where = f"{rows.place.file}, column {arm.column!r}"
    control = find_label(arm.control, labels.texts, f"{where}: `arm.control`")
    others = [code for code in range(len(labels.texts)) if code != control]
    if arm.treated is not None:
        treated = find_label(arm.treated, labels.texts, f"{where}: `arm.treated`")
        others = [code for code in others if code == treated]
    if len(others) != 1:
        raise UserError(
            f"{where}: one arm must be compared with the control, and the arms are "
            f"{some(list(map(repr, labels.texts)))}. Name it with `arm.treated`."
        )
    unused = (labels.codes != control) & (labels.codes != others[0])
    note = f"Effects compare {labels.texts[others[0]]} with {labels.texts[control]}."
    if unused.any():
        note += f" Left out {counted(int(unused.sum()), 'row')} of other arms."
    return rows.without(unused).noting(note), labels.codes[~unused] == control


def _from_long_rows(rows: Rows) -> tuple[Rows, Floats]:
    rows, is_control = _split_arms(rows)
    reading, grouping = rows.reading, group_rows(rows)
    studies = len(grouping.labels)
    cell = grouping.group + studies * is_control

    def total(values: Floats) -> Floats:
        return sum_by(cell, values, 2 * studies)

    assert reading.response
    if reading.measure in COUNT_MEASURES:
        arms = list(map(total, successes_and_trials(rows, reading.response, reading.trials)))
    else:
        outcome = rows.values(reading.response)
        size = rows.counts(reading.n) if reading.n else np.ones(len(cell))
        n = total(size)
        mean = total(size * outcome) / np.maximum(n, 1)
        squares = size * (outcome - mean[cell]) ** 2
        if reading.sd:
            squares += np.maximum(size - 1, 0) * rows.positive(reading.sd) ** 2
        sd = np.sqrt(total(squares) / np.maximum(n - 1, 1))
        arms = [mean, np.where(sd > 1e-14 * np.abs(mean), sd, 0.0), n]
    return _row_per_study(rows, grouping.group, studies), np.reshape(arms, (-1, 2, studies))


def _row_per_study(rows: Rows, group: Ints, studies: int) -> Rows:
    first = np.full(studies, len(group))
    np.minimum.at(first, group, np.arange(len(group)))
    for name in rows.reading.covariates:
        values = rows.labels(name).codes if name in rows.texts else rows.values(name)
        rows.refuse(
            values != values[first][group],
            name,
            f"differs from the first row of its {rows.reading.group[0]}. With a `measure`, a "
            "covariate describes a whole study: give each study one value, such as its mean.",
        )
    means = {name: Numbers(rows.means(name, group)) for name in rows.reading.check_trend}
    rows = rows.take(first)
    return replace(rows, numbers=rows.numbers | means)
