"""What stan/dispersed.stan needs to choose coordinates. None of it changes the posterior."""

from typing import Any

import numpy as np

from partialpool.arrays import Floats
from partialpool.engines.approximation import Approximation
from partialpool.engines.latent.dispersed_rows import DispersedRows
from partialpool.model.design import Design


def coordinates_for_stan(
    rows: DispersedRows, worth: Design, rough: Approximation, variance: float
) -> dict[str, Any]:
    """`worth` has the reweighted rows, and `variance` is roughly that of the groups' levels."""
    glm, total = rows.glm, rows.glm.sets.total
    size = total(glm.size)
    kept = np.divide(total(worth.size), size, out=np.ones(len(size)), where=size > 0).clip(max=1)
    # Far out in a tail, the log likelihood's slope counts the events, or the rows with a success.
    if rows.has_trials:
        sides = [worth.outcome, worth.size - worth.outcome]
        slopes = [rows.repeats * (side > 0) for side in sides]
    else:
        exposure = worth.size * np.exp(glm.design[:, 1:] @ rough.origin[1:])
        sides, slopes = [worth.outcome, exposure], [glm.outcome, np.zeros_like(exposure)]
    lengths = total(rows.repeats * (glm.size > 0))
    return {
        "kept": kept,
        "worth": total(np.array(sides)),
        "tail_slope": total(np.array(slopes)),
        "ridge": _ridge(rough.working.information, kept, lengths, variance),
    }


def _ridge(information: Floats, kept: Floats, lengths: Floats, variance: float) -> float:
    """The dispersion's share of the variance between the groups' own estimates, or else 0.

    The J groups fix that variance, and the rows beyond each group's first fix the dispersion. With
    fewer such rows than the share times J, the two scales lie along a curved ridge, and the
    variance and the share are the less correlated pair of coordinates.
    """
    weights = information / (1 + information * variance) ** 2
    of_rows = weights @ (1 - kept)
    share = float(of_rows / (of_rows + weights @ information * variance))
    return share if (lengths - 1).clip(0).sum() < share * np.count_nonzero(lengths) else 0.0
