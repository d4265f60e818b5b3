"""What the key `dispersion` decides: whether rows vary more than their likelihood says."""

from dataclasses import replace
from typing import cast

from partialpool.config.analysis import Reading
from partialpool.errors import UserError
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.likelihoods.protocol import CountLikelihood
from partialpool.model.overdispersion import has_counts, measure_overdispersion


def _shares_labels(data: Design) -> bool:
    return data.se is not None and all(len(f.labels) < data.row_count for f in data.factors)


def has_spread_within(data: Design, keys: Reading) -> bool:
    """Whether the estimates under one label may differ by more than their standard errors.

    A formula says itself what varies, as it does in metafor, so it gets this only if asked.
    """
    is_wanted = keys.dispersion is True if keys.formula else bool(keys.dispersion)
    return is_wanted and not keys.compares_arms and _shares_labels(data)


def with_spread_within(data: Design, keys: Reading) -> Design:
    """For the design of a formula, or of keys that were made into one."""
    if has_spread_within(data, keys):
        note = (
            "Some labels have several estimates, so the model allows for a spread between those "
            "(sigma). If they are separate studies, give each its own label."
        )
        return replace(data, overdispersed=True, notes=(*data.notes, note))
    assert data.coding
    has_slopes = any(column.parts for own in data.coding.varying for column in own)
    if has_slopes or keys.dispersion is False or not _shares_labels(data):
        return data
    note = (
        "Some labels have several estimates, and the formula takes those to differ by their "
        "standard errors alone. `dispersion: true` allows for a spread between them."
    )
    return replace(data, notes=(*data.notes, note))


def with_overdispersion(data: Design, model: Model, keys: Reading, file: str) -> Design:
    """For counts."""
    likelihood, found = cast(CountLikelihood, model.likelihood), None
    if keys.dispersion:
        found = measure_overdispersion(data, likelihood)
    if found is None and keys.dispersion is True:
        # The test spends a row on every effect, which the model itself does not.
        if data.coding and has_counts(data, likelihood):
            return replace(data, overdispersed=True)
        raise UserError(
            f"{file}: `dispersion: true` needs groups with several rows of counts, beyond 0 and 1. "
            "These rows cannot show extra variation, so leave the key out."
        )
    if found is None:
        return data
    usual = "binomial" if likelihood.has_trials else "Poisson"
    seen = f"The rows of a group have {found.ratio:.3g} times the variance of {usual} counts"
    is_allowed_for = keys.dispersion is True or found.is_called_for
    if is_allowed_for:
        ending = ". The model allows for that, so it is not taken for differences between groups."
        if max(len(factor.labels) for factor in data.factors) > 0.9 * data.row_count:
            ending += (
                " Nearly every group has one row, so this rests on the few repeated labels. If "
                "those are namesakes, give each its own label."
            )
    else:
        ending = ", which is too little to need allowing for."
    return replace(data, overdispersed=is_allowed_for, notes=(*data.notes, seen + ending))
