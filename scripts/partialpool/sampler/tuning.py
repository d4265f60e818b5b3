"""The sampler's default settings. docs/verification.md has them as a table."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from partialpool.engines.protocol import Engine
from partialpool.sampler.settings import SamplerSettings

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel

USUAL_ADAPT_DELTA = 0.9
MANY_EFFECTS = 200
# Draws a chain. With half of the fewer, a small fault in a Jacobian mostly goes unseen, and among
# thirty parameters some R-hat often passes its limit by chance.
_MORE_DRAWS, _FEWER_DRAWS = 2500, 1000
_SIZEABLE, _COSTLY, _VAST = 13_000, 100_000, 1_000_000  # of `cost`, which is 13 for each row
_CHEAP = 2_000  # numbers in a formula's gradient
_PINNED = 0.35  # a posterior sd, of the log of an sd


@dataclass(frozen=True)
class Tuning:
    draws: int
    warmup: int
    adapt_delta: float
    metric: str

    def near_normal(self, has_long_steps: bool = False) -> Tuning:
        """For a standardised posterior so near to normal that learning a metric only adds noise,
        and that has no corner which needs short steps. With many effects, longer steps still can
        halve the trajectories, from 15 gradients to 7."""
        adapt_delta = 0.65 if has_long_steps else 0.8
        return replace(self, warmup=100, adapt_delta=adapt_delta, metric="unit_e")

    def settings(self, asked: SamplerSettings) -> dict[str, Any]:
        return {
            "chains": asked.chains,
            "draws": asked.draws or self.draws,
            "warmup": self.warmup if asked.warmup is None else asked.warmup,
            "adapt_delta": asked.adapt_delta or self.adapt_delta,
            "max_treedepth": 10,
            "metric": self.metric,
        }


def is_vast(engine: Engine) -> bool:
    """Whether there are so many terms that all but the scales are standard normal."""
    return not engine.model.formula and engine.cost > _VAST and engine.latent_count > 0


def for_keys(engine: Engine) -> Tuning:
    is_costly, effects = engine.cost > _COSTLY, engine.latent_count
    is_informed = engine.cost > _SIZEABLE and effects >= 40
    metric = "dense_e" if len(engine.coordinates) + effects <= 20 else "diag_e"
    found = Tuning(_FEWER_DRAWS if is_costly else _MORE_DRAWS, 250, USUAL_ADAPT_DELTA, metric)
    if is_informed or effects >= (1 if is_costly else MANY_EFFECTS):
        found = found.near_normal(has_long_steps=is_informed)
    return replace(found, warmup=50) if is_vast(engine) else found


def for_formula(engine: Multilevel, sampled_effects: int) -> Tuning:
    layout, size = engine.layout, len(engine.coordinates) + sampled_effects
    # Few levels leave their covariance long tails and narrow corners.
    levels = min(term.levels / term.width for term in layout.terms)
    found = Tuning(
        _MORE_DRAWS if size <= 3 and layout.size * size < _CHEAP else _FEWER_DRAWS,
        400 if len(engine.coordinates) > 6 else 250,
        0.8 if levels > 30 else 0.9 if levels > 5 else 0.95,
        "dense_e" if size <= 25 else "diag_e",
    )
    doubt = np.sqrt(np.diag(engine.modes[0].covariance))[: len(engine.scales.sds)].max()
    if doubt < _PINNED and levels > (10 if sampled_effects >= 100 else 30):
        return found.near_normal(has_long_steps=sampled_effects >= 100 and levels > 20)
    return found


def for_one_of_many(alone: Tuning, dimensions: int) -> Tuning:
    """A first try for a value of `by`. The warp leaves two dimensions nearly normal."""
    return replace(alone.near_normal() if dimensions <= 2 else alone, draws=_FEWER_DRAWS)


def stricter(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {
        "draws": 2 * settings["draws"],
        "warmup": max(1000, 2 * settings["warmup"]),
        "adapt_delta": max(0.99, (1 + settings["adapt_delta"]) / 2),
        "max_treedepth": 12,
        "metric": "diag_e" if settings["metric"] == "unit_e" else settings["metric"],
    }
