"""Two arms' raw counts, as their textbook program reads them."""

from typing import Any

import numpy as np

from partialpool.arrays import LARGEST_STAN_INTEGER
from partialpool.engines.arms.comparisons import comparisons_of
from partialpool.engines.protocol import Engine
from partialpool.model.arms import Baselines
from partialpool.model.description import COUNT_MEASURES
from partialpool.studies.crosscheck import BeyondSamplerError


def arms_data(engine: Engine) -> dict[str, Any]:
    """Nothing, for any other model."""
    if (arms := engine.data.arms) is None:
        return {}
    if arms.trials.sum(axis=0).max() > LARGEST_STAN_INTEGER:
        raise BeyondSamplerError(
            f"The textbook program takes at most {LARGEST_STAN_INTEGER:,} subjects in a study."
        )
    baselines = arms.baselines or Baselines(0.0, 1.0)
    return {
        "events": arms.events.T.astype(np.int64),
        "trials": arms.trials.T.astype(np.int64),
        "measure": 1 + COUNT_MEASURES.index(engine.model.family),
        "baseline_mean": baselines.mean,
        "baseline_sd": baselines.sd,
        "unit": comparisons_of(engine.model.family, arms).unit,
    }
