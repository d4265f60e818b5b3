"""log p(y | u, φ) + log p(u | φ), as the manual writes each model, with SciPy's densities.

φ is `state` and u is `effects`, in the published units with every centred covariate at 0, and
with a row for each draw.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from scipy import stats

from partialpool.arrays import Floats, Ints, blocks
from partialpool.model.arms import Baselines
from partialpool.model.description import Model
from partialpool.verify.audit import arms
from partialpool.verify.audit.rows import PlainRows

Draws = dict[str, Floats]

_COUNT_ABOVE = 100_000  # rows; past this, equal rows are counted and evaluated once


class PlainJoint:
    def __init__(
        self, model: Model, rows: PlainRows, units: int, baselines: Baselines | None
    ) -> None:
        self.baselines = baselines
        self.model, self.rows, self.repeats = model, rows, np.ones(len(rows.outcome))
        self.groups = np.flatnonzero(np.bincount(rows.group, minlength=units))
        self.parent = None if rows.parent is None else self._by_unit(rows.parent, units)
        if model.likelihood.is_count and not rows.columns and len(rows.outcome) > _COUNT_ABOVE:
            self._count_equal_rows()

    def _count_equal_rows(self) -> None:
        names = ["outcome", "size", "offset", "group", *["parent"] * (self.parent is not None)]
        table = pa.table({name: getattr(self.rows, name) for name in names})
        kinds = table.group_by(names, use_threads=False).aggregate([([], "count_all")])
        self.repeats = kinds["count_all"].to_numpy().astype(np.float64)
        self.rows = replace(self.rows, **{name: kinds[name].to_numpy() for name in names})

    def _by_unit(self, by_row: Floats | Ints, units: int) -> Floats:
        found = np.zeros(units)
        found[self.rows.group] = by_row
        return found

    def log_density(self, state: Draws, effects: Draws) -> Floats:
        given = {name: values[:, None] for name, values in state.items()}
        parts = blocks(len(self.repeats), len(effects[next(iter(effects))]))
        of_rows = sum(self._of_rows(given, effects, part) @ self.repeats[part] for part in parts)
        return np.asarray(of_rows + self._of_effects(given, effects))

    def _of_rows(self, state: Draws, effects: Draws, part: slice) -> Floats:
        model, rows, group = self.model, self.rows, self.rows.group[part]
        linear = rows.offset[part] + np.zeros((1, 1))
        for name, column in rows.columns.items():
            if name in model.slopes:
                linear = linear + effects[f"slope[{name}]"][:, group] * column.values[part]
            else:
                linear = linear + state[f"coef[{name}]"] * column.values[part]
        if "effect" in effects:
            linear = linear + state["mu"] + effects["effect"][:, group]
        else:
            linear = linear + model.likelihood.link(effects[model.estimands[0].name][:, group])
        if rows.counts is not None:
            return arms.log_likelihood(model.family, rows.counts[:, part], linear, self.baselines)
        size = state.get("sigma", rows.size[part] * (model.known_sd or 1))
        size = size if rows.se is None else rows.se[part]
        return model.likelihood_at(state).log_density(
            rows.outcome[part], model.likelihood.mean(linear), size
        )

    def _of_effects(self, state: Draws, effects: Draws) -> Floats:
        model = self.model
        own = effects[model.estimands[0].name][:, self.groups]
        if model.groups.population == "normal":
            return np.asarray(self._of_normal_groups(state, effects, own).sum(axis=1))
        centre, found = state.get("rate"), np.zeros(len(own))
        if self.parent is not None:
            centre = effects["theta"][:, self.parent[self.groups].astype(int)]
            levels = model.likelihood.link(np.delete(effects["theta"], self.groups, axis=1))
            found = stats.norm.logpdf(levels, state["mu"], state["tau"]).sum(axis=1)
        assert centre is not None
        if model.groups.population == "beta":
            shapes = centre * state["concentration"], (1 - centre) * state["concentration"]
            return np.asarray(found + stats.beta.logpdf(own, *shapes).sum(axis=1))
        scale = centre / state["shape"]
        return np.asarray(found + stats.gamma.logpdf(own, state["shape"], scale=scale).sum(axis=1))

    def _of_normal_groups(self, state: Draws, effects: Draws, own: Floats) -> Floats:
        of = "[intercept]" * self.model.by_coefficient
        centre = 0 if "effect" in effects else state[f"mu{of}"]
        found = stats.norm.logpdf(own, centre, state[f"tau{of}"])
        for name in self.model.slopes:
            rho, tau = state.get(f"rho[intercept,{name}]", np.zeros(1)), state[f"tau[{name}]"]
            expected = state[f"mu[{name}]"] + rho * tau * (own - centre) / state[f"tau{of}"]
            sd = tau * np.sqrt((1 - rho) * (1 + rho))
            found += stats.norm.logpdf(effects[f"slope[{name}]"], expected, sd)
        return np.asarray(found)
