"""How much a formula's levels differ in a quantity that mixes several of their effects.

With slopes, `tau[intercept|g]` holds where the predictors are 0, which may be far from the data. A
level's mean is on the data's mix of predictors, so on the link scale it moves by w'u, for its
effects u and the mix's mean columns w. Its sd is then √(w'Σw).
"""

import numpy as np

from partialpool.arrays import Floats
from partialpool.engines.multilevel.core import Multilevel
from partialpool.engines.multilevel.estimands import Levels
from partialpool.model.draws import State


def spread_of(panel: Multilevel, estimand: str, state: State) -> str | Floats:
    """The parameter that is this sd, if there is one, and otherwise the sd's draws."""
    model, mix, columns = panel.model, panel.publisher.mix, panel.model.groups.columns
    average, typical = panel.publisher.averages.get(estimand) or mix.level(), mix.typical
    # Each "draw" here sets one effect to 1, and so picks out that effect's weight in each level.
    unit = np.eye(len(columns))[..., None].repeat(typical.count, axis=2)
    weights = np.asarray(
        average.of_effects(Levels(typical.count, typical.traits, {model.lead: unit}))
    )
    products = weights @ weights.T / typical.count
    for column, alone in zip(columns, np.eye(len(columns)), strict=True):
        if np.allclose(products, np.diag(alone), rtol=0, atol=1e-9):
            return model.varying_name("tau", column, model.lead)
    roots = panel.scales.published_roots(state)[model.lead]
    return np.asarray(np.sqrt((roots * (products @ roots)).sum(axis=(1, 2))))
