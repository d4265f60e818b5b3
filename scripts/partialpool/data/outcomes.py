"""The outcome of each row, with its size, standard error and offset, checked."""

import numpy as np

from partialpool.arrays import Floats
from partialpool.data import reported
from partialpool.data.rows import Rows


def successes_and_trials(rows: Rows, successes: str, trials: str | None) -> tuple[Floats, Floats]:
    outcome = rows.counts(successes)
    size = rows.counts(trials) if trials else np.ones(len(outcome))
    fault = f"is more than the number in {trials!r}. Correct it, or swap the two columns."
    rows.refuse(outcome > size, successes, fault)
    return outcome, size


def exposures(rows: Rows, name: str) -> Floats:
    values = rows.values(name)
    rows.refuse(values < 0, name, "is negative, and an exposure cannot be. Correct it.")
    return values


def outcome_and_size(rows: Rows) -> tuple[Floats, Floats]:
    reading = rows.reading
    if reading.successes:
        return successes_and_trials(rows, reading.successes, reading.trials)
    assert reading.response
    if reading.outcome:
        outcome = reported.on_analysis_scale(rows, reading.outcome)
        return outcome, np.ones(len(outcome))
    events = rows.counts(reading.response)
    size = exposures(rows, reading.exposure) if reading.exposure else np.ones(len(events))
    fault = f"events cannot happen when {reading.exposure!r} is 0. Correct one of the two."
    rows.refuse((events > 0) & (size == 0), reading.response, fault)
    return events, size


def standard_errors(rows: Rows) -> Floats | None:
    if rows.reading.variance:
        return np.sqrt(rows.positive(rows.reading.variance))
    if rows.reading.se:
        return rows.positive(rows.reading.se)
    if rows.reading.ci_lower:
        return reported.errors_from_limits(rows)
    return reported.errors_of_correlations(rows, rows.reading.n) if rows.reading.n else None


def offsets(rows: Rows) -> Floats | None:
    if not (name := rows.reading.expected):
        return None
    risk = rows.values(name)
    fault = "is not a risk above 0 and below 1. Give probabilities, not percentages or counts."
    rows.refuse((risk <= 0) | (risk >= 1), name, fault)
    return np.asarray(np.log(risk) - np.log1p(-risk))
