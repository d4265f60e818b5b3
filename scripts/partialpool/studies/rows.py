"""The models read straight from the rows, with none of the families' statistics."""

import numpy as np
from scipy.special import expit, xlog1py, xlogy

from partialpool.arrays import Floats
from partialpool.engines.base import coefficient_names, stacked
from partialpool.engines.protocol import Effects, Engine, State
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


def log_likelihood(engine: Engine, state: State, effects: Effects) -> Floats:
    """Of all rows given the group effects, for each draw, up to a constant of the data."""
    data, term = engine.data, engine.model.estimands[0]
    coefficients = stacked(state, coefficient_names(data))
    unit = len(data.parent_labels) + data.group
    own, explained = effects[term.name][:, unit], coefficients @ data.covariate_matrix().T
    y, n = data.outcome, data.size
    if term.support == "positive":  # a rate of events
        mean = own * n * np.exp(explained)
        return np.asarray((xlogy(y, mean / np.maximum(y, 1)) - (mean - y)).sum(axis=1))
    if engine.model.estimands[-1].support == "probability":
        if term.support == "real":  # an effect on the log odds
            offset = 0 if data.offset is None else data.offset
            own = expit(state["mu"][:, None] + own + explained + offset)
        return np.asarray((xlogy(y, own) + xlog1py(n - y, -own)).sum(axis=1))
    if term.name == "theta":  # it includes the covariates that describe its group
        explained -= coefficients @ group_covariates(data)[data.group].T
    if data.varying is not None:
        explained += effects[engine.model.estimands[1].name][:, unit] * data.varying.centred
    sd = state["sigma"][:, None] if "sigma" in state else known_sds(engine)
    assert sd is not None
    return np.asarray((-0.5 * ((y - own - explained) / sd) ** 2 - np.log(sd)).sum(axis=1))
