"""The family of one fit. Each route builds its own, so that neither waits for the other."""

from partialpool.families import build
from partialpool.families.protocol import Family
from partialpool.hierarchy import ModelSpec
from partialpool.inference.tails import require_proper
from partialpool.stages.fits import Fit


def proper_family(fit: Fit, spec: ModelSpec) -> Family:
    family = build(fit.get("data"), spec)
    require_proper(family)
    return family
