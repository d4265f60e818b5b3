"""How the effect that `focus` names differs between groups, and what a new group may see."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
from scipy.special import ndtr

from partialpool.arrays import Floats
from partialpool.effects.results import VaryingEffect
from partialpool.engines.protocol import AnyEngine
from partialpool.model.coding import category_key, multiplied
from partialpool.model.draws import State
from partialpool.predict import moments
from partialpool.results import SUMMARY_COLUMNS
from partialpool.tabulation import overall_draws, summarise_draws

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel

_NEW_GROUPS = 10  # for each draw


def _of_formula(panel: Multilevel, state: State, focus: str) -> Iterator[tuple[str, Floats]]:
    """A level's slope is z'u summed over its own factor and those around it, so its variance is the
    sum of their z'Σz."""
    mix, roots = panel.publisher.mix, panel.scales.published_roots(state)
    varying = {key for c in mix.coding.varying[mix.position] for key in mix.coding.keys_of(c)}
    for key in (key for key in (focus, category_key(focus)) if key in varying):
        for name, change in mix.changes(key):
            traits = {at: own for at, own in mix.traits.items() if at not in change.skipped}
            variance = np.zeros(len(roots[0]))
            for at, z in change.own.items():
                of_traits = multiplied(traits, mix.coding.varying[at], mix.typical.count)
                variance += (((z * of_traits.mean(axis=0)) @ roots[at]) ** 2).sum(axis=1)
            yield f"slope[{name}]", np.sqrt(variance)


def _spreads(panel: AnyEngine, state: State, focus: str) -> dict[str, Floats]:
    """By each estimand that is an effect of the focus, draws of its sd between levels."""
    if panel.model.formula:
        return dict(_of_formula(cast("Multilevel", panel), state, focus))
    return {f"slope[{focus}]": state[f"tau[{focus}]"]} if focus in panel.model.slopes else {}


def varying_effects(
    engine: AnyEngine,
    state: State,
    population: pd.DataFrame,
    focus: str,
    natural_scale: str | None,
    rng: np.random.Generator,
) -> tuple[VaryingEffect, ...]:
    ratio_name = "ratio" if natural_scale == "ratio" else engine.model.likelihood.ratio_name
    summaries, found = population.set_index("parameter")[SUMMARY_COLUMNS], []
    for factor, panel in enumerate(engine.panels):
        spreads = _spreads(panel, state, focus)
        typical = overall_draws(panel, state) if spreads else {}
        for term in (term for term in panel.model.estimands if term.name in spreads):
            centre, sd = typical[term.name], spreads[term.name][:, None]
            new = centre + sd * rng.standard_normal((len(sd), _NEW_GROUPS))
            of_sd, of_new = (summarise_draws(draws.reshape(-1, 1))[0] for draws in (sd, new))
            exists = np.where(summaries.loc[[term.spread], ["mean", "sd"]].notna(), 1, np.nan)[0]
            of_sd[:2] *= exists
            of_new[:2] *= exists * moments.of_centre(engine, population, term)
            found.append(
                VaryingEffect(
                    factor,
                    term.name,
                    ratio_name,
                    summaries.loc[[str(term.overall)]].iloc[0],
                    pd.Series(of_sd, SUMMARY_COLUMNS),
                    pd.Series(of_new, SUMMARY_COLUMNS),
                    float(ndtr(centre / sd.clip(1e-300)).mean()),
                )
            )
    return tuple(sorted(found, key=lambda own: own.factor != engine.model.lead))
