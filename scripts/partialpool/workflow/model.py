"""The family of one fit. Each route builds its own, so that neither waits for the other."""

from partialpool.engines import build
from partialpool.engines.analytic.tails import require_proper
from partialpool.engines.protocol import Engine
from partialpool.model.description import Model
from partialpool.workflow.fits import Fit


def proper_engine(fit: Fit, spec: Model) -> Engine:
    engine = build(fit.get("data"), spec)
    require_proper(engine)
    return engine
