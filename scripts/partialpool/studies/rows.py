"""What the textbook samplers read straight from the rows, with none of the engines' statistics."""

import numpy as np

from partialpool.arrays import Floats
from partialpool.engines.protocol import Engine
from partialpool.model.design import Design


def group_covariates(data: Design) -> Floats:
    """By group: the covariates that are constant within every group, and 0 for the others."""
    design = data.covariate_matrix()
    by_group = np.zeros((data.group_count, design.shape[1]))
    by_group[data.group] = design
    return np.asarray(by_group * (by_group[data.group] == design).all(axis=0))


def known_sds(engine: Engine) -> Floats | None:
    """By row, unless the residual sd is estimated."""
    data, known = engine.data, engine.model.known_sd
    return data.se if data.se is not None or known is None else np.full(data.row_count, known)
