"""Coordinates for overdispersed rows. None of this changes the posterior."""

from typing import Any

import numpy as np

from partialpool.arrays import Floats
from partialpool.engines.approximation import Approximation
from partialpool.engines.latent.dispersed_rows import DispersedRows
from partialpool.model.design import Design


def kept_information(rows: DispersedRows, worth: Design) -> Floats:
    """The share of its information that each group keeps in the reweighted rows `worth`."""
    size, kept = (rows.glm.sets.total(each.size) for each in (rows.glm, worth))
    return np.asarray(np.divide(kept, size, out=np.ones(len(size)), where=size > 0).clip(max=1))


def groups_for_stan(rows: DispersedRows, worth: Design, rough: Approximation) -> dict[str, Any]:
    glm, total = rows.glm, rows.glm.sets.total
    # Far out in a tail, the log likelihood's slope counts the events, or the rows with a success.
    if rows.has_trials:
        sides = [worth.outcome, worth.size - worth.outcome]
        slopes = [rows.repeats * (side > 0) for side in sides]
    else:
        exposure = worth.size * np.exp(glm.design[:, 1:] @ rough.origin[1:])
        sides, slopes = [worth.outcome, exposure], [glm.outcome, np.zeros_like(exposure)]
    return {
        "kept": kept_information(rows, worth),
        "worth": total(np.array(sides)),
        "tail_slope": total(np.array(slopes)),
    }


def ridge_share(rows: DispersedRows, worth: Design, rough: Approximation, variance: float) -> float:
    """The dispersion's share of the variance between the groups' own estimates, or else 0.

    The J groups fix that variance, and the rows beyond each group's first fix the dispersion. With
    fewer such rows than the share times J, the two scales lie along a curved ridge, and the
    variance and the share are the less correlated pair of coordinates.
    """
    information = rough.working.information
    lengths = rows.glm.sets.total(rows.repeats * (rows.glm.size > 0))
    weights = information / (1 + information * variance) ** 2
    of_rows = weights @ (1 - kept_information(rows, worth))
    share = float(of_rows / (of_rows + weights @ information * variance))
    return share if (lengths - 1).clip(0).sum() < share * np.count_nonzero(lengths) else 0.0


def along_ridge(nodes: Floats, share: float, power: float) -> Floats:
    """The logs of the dispersion and the groups' spread, from coordinates that follow the ridge.

    The first coordinate lowers the sum of the two variances, and the second moves their ratio.
    The groups' variance goes as their spread to this `power`. The Jacobian is 1.
    """
    log_ratio = -power * nodes[:, 1]  # of the rows' variance to the groups'
    log_variance = -nodes[:, 0] - np.logaddexp(np.log1p(-share), np.log(share) + log_ratio)
    return np.column_stack([-(log_variance + log_ratio), log_variance / power, nodes[:, 2:]])
