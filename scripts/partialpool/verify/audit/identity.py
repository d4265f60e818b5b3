"""Holding an engine to the rows, by an identity that is true whatever the parameters are.

For any hyperparameters φ and effects u, by Bayes' rule (Chib 1995, "Marginal likelihood from the
Gibbs output"),

    log p(y | u, φ) + log p(u | φ) + log p(φ)  −  log p(u | φ, y)  −  log p(φ | y)

is the one constant log p(y). The first three terms are computed here from the user's columns, and
the last two are the engine's. So a fault in anything that Stan and the analytic route both read,
such as the coding of the columns, their sums, or the priors, makes it vary from draw to draw.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from partialpool.arrays import Floats, evenly_spaced
from partialpool.model.draws import LATENT
from partialpool.model.rows_table import as_table
from partialpool.results import Check, Solution, Tables
from partialpool.verify.audit import arms, dispersion, priors
from partialpool.verify.audit.estimates import PlainEstimates
from partialpool.verify.audit.joint import Draws, PlainJoint
from partialpool.verify.audit.rows import MismatchError, plain_rows

if TYPE_CHECKING:
    from partialpool.engines.protocol import Engine

NAME = "audit_of_rows"
LIMIT = 0.01  # on the log density: a fault this large shifts the posterior by about 0.01 sds
_MOST_ROUNDING = 1.0  # past this, too few digits are left for the audit to vouch for anything
_DRAWS, _FEWER_DRAWS, _MANY_ROWS = 10, 4, 500_000  # each draw costs a pass over the rows
_TAIL = 1.5  # how much further from the mode every third draw is moved
_INSIDE = {
    "probability": (1e-100, 1 - 1e-9),
    "positive": (1e-100, 1e100),
    "real": (-np.inf, np.inf),
}
_DENSE_TERMS = 2e7  # points × rows that the dense rule may cost


def in_sds(found: float, wanted: float, summaries: pd.Series[float]) -> float:
    sd = (summaries["q97.5"] - summaries["q2.5"]) / 4
    # Far out in a long tail, an error matters only in proportion to the distance.
    scale = max(sd, abs(wanted - summaries["q50"]), 1e4 * np.spacing(abs(wanted)))
    return float(abs(found - wanted) / scale)


class _Audit:
    def __init__(self, engine: Engine, solution: Solution) -> None:
        self.engine, model, groups = engine, engine.model, solution.tables.groups
        units = groups[groups["parameter"] == model.estimands[0].name]
        table = engine.data.table or as_table(engine.data, model)
        self.rows = rows = plain_rows(table, model, units, list(engine.priors))
        self.priors = {name: priors.read(str(prior)) for name, prior in engine.priors.items()}
        priors.require_promised(self.priors, model, rows)
        baselines = engine.data.arms.baselines if engine.data.arms else None
        if rows.counts is not None and not arms.is_promised(model.family, rows.counts, baselines):
            raise MismatchError("the baseline risks' distribution is not that of these counts")
        self.joint = PlainJoint(model, rows, len(units), baselines)
        dispersion.require_allowed_for(model, table.keys, self.joint.rows, self.joint.repeats)
        count = _DRAWS if len(self.joint.repeats) < _MANY_ROWS else _FEWER_DRAWS
        stretch = np.where(np.arange(count) % 3 == 2, _TAIL, 1)[:, None]
        self.nodes = solution.mode + stretch * (solution.draws[:count] - solution.mode)
        self.sds = np.minimum(solution.draws.std(axis=0), 0.25)
        self.state = self._state_at(self.nodes)
        drawn = engine.draw_raw(self.state, np.arange(len(units)), np.random.default_rng(0))
        # Any effects will do, so those that have rounded to a bound are moved inside it.
        supports = {estimand.name: estimand.support for estimand in model.estimands}
        self.effects = {name: v.clip(*_INSIDE[supports[name]]) for name, v in drawn.items()}

    def _state_at(self, nodes: Floats) -> Draws:
        return self.engine.draw_state(nodes, np.random.default_rng(1))

    def _log_jacobian(self, nodes: Floats) -> Floats:
        """From the engine's coordinates to the published parameters, by central differences."""
        moves = np.diag(self.sds / 50)
        around = nodes[:, None, None] + np.array([moves, -moves])
        given = self.engine.hyperparameters(around.reshape(-1, len(moves)))
        fixed = [given[c.parameter].mean[:, 0] for c in self.engine.coordinates]
        values = np.transpose(fixed).reshape(around.shape)
        return np.asarray(np.linalg.slogdet(values[:, 0] - values[:, 1])[1])

    def _plain(self, nodes: Floats, state: Draws, effects: Draws) -> Floats:
        published = {name: state[name] for name in self.priors}
        found = self.joint.log_density(published, effects) + self._log_jacobian(nodes)
        return found + priors.log_priors(self.priors, self.rows, published)

    def _engines(self, nodes: Floats, state: Draws, effects: Draws) -> Floats:
        return self.engine.log_density(nodes) + self.engine.log_conditional(nodes, state, effects)

    def constants(self) -> Floats:
        given = self.nodes, self.state, self.effects
        return self._plain(*given) - self._engines(*given)

    def rounding(self, constants: Floats) -> float:
        """How much they change when only the inputs' last digits do. A fault would not change."""
        nodes = self.nodes + 1e-9 * self.sds
        state = self._state_at(nodes)
        next_up = {name: values + np.spacing(values) for name, values in self.effects.items()}
        again = self._plain(nodes, state, next_up) - self._engines(nodes, state, self.effects)
        return float(np.abs(again - constants).max())

    def standardising_error(self, tables: Tables) -> float:
        """Of a few units' published estimates and of the overall values, in posterior sds."""
        model, standard = self.engine.model, self.engine.standard
        state, raw = ({k: v[:1] for k, v in draws.items()} for draws in (self.state, self.effects))
        given = {name: float(state[name][0]) for name in self.priors}
        counted = replace(self.joint.rows, size=self.joint.rows.size * self.joint.repeats)
        plain, link = PlainEstimates(model, counted, given), model.likelihood.link
        name = "intercept" if model.by_coefficient else "theta"
        published = standard.publish(state, raw, standard.traits)[name][0]
        if "effect" in raw:
            levels, centre = given["mu"] + raw["effect"][0], given["mu"]
        else:
            centre = given.get("mu", given.get("mu[intercept]", 0.0))
            levels, centre = (
                link(raw[name][0]),
                link(state["rate"])[0] if "rate" in given else centre,
            )
        slopes = {x: given[f"mu[{x}]"] for x in model.slopes}
        rows = tables.groups[tables.groups["parameter"] == name]
        gaps = []
        for unit in evenly_spaced(len(published), 3).tolist():
            wanted = plain.mean_outcome(unit, levels[unit], slopes, model.by_coefficient)
            gaps.append(in_sds(published[unit], wanted, rows.iloc[unit]))
        # Each group's centre is standardised as its estimate is, so one plain value anchors them.
        groups = self.joint.groups
        centres = np.broadcast_to(standard.typical(state, groups)[name][0], len(groups))
        for row, value in standard.overall(state).items():
            first = plain.mean_outcome(int(groups[0]), centre, slopes, row != "overall")
            summaries = tables.population[tables.population["parameter"] == row].iloc[0]
            gaps.append(in_sds(value[0], centres.mean() - centres[0] + first, summaries))
        return float(np.max(gaps))

    def inner_error(self) -> float:
        """A few latent effects' posteriors must each integrate to 1 under a plain dense rule."""
        engine, rows = self.engine, self.rows
        index = rows.group if rows.parent is None else rows.parent
        by_row = np.maximum(rows.size, rows.outcome) if rows.se is None else rows.se**-2
        lengths, sizes = np.bincount(index), np.bincount(index, by_row)
        first = {name: values[0] for name, values in self.state.items()}
        strength = first.get("concentration", first.get("shape", 0.0))
        # A beta or gamma population has no sd on the link scale, and may have a long tail.
        tau, precision = (first["tau"], first["tau"] ** -2) if "tau" in first else (30, strength)
        worst = 0.0
        for region in lengths.argsort()[evenly_spaced(len(lengths), 3)]:
            # From a draw of the effect, steps grow from below its sd to past its prior's range.
            unit = 0.5 / np.sqrt(sizes[region] + precision)
            t = np.arange(-1, 1, 1 / 150) * np.arcsinh(15 * tau / unit)
            if len(t) * lengths[region] > _DENSE_TERMS and worst:
                break
            effects = first[LATENT][region] + unit * np.sinh(t)
            found = engine.latent_log_density(self.nodes[:1], region[None], effects[None, :, None])
            mass = np.exp(found[0, :, 0]) @ np.cosh(t) * unit * (t[1] - t[0])
            worst = float(np.max([worst, abs(np.log(mass))]))
        return worst


def audit(engine: Engine, solution: Solution) -> Check:
    with np.errstate(all="ignore"):
        try:
            found = _Audit(engine, solution)
        except MismatchError as error:
            return refusal(str(error))
        constants = found.constants()
        gap, limit = float(np.abs(constants - np.median(constants)).max()), LIMIT
        if gap > limit:
            limit = min(limit + 5 * found.rounding(constants), _MOST_ROUNDING)
        others = [found.inner_error()] if engine.latent_count else []
        gap = float(np.max([gap, found.standardising_error(solution.tables), *others]))
    return verdict_on(gap, limit, len(constants))


def refusal(reason: str) -> Check:
    return Check(NAME, "audit", np.inf, LIMIT, False, f"The audit of the rows failed: {reason}.")


def verdict_on(gap: float, limit: float, draws: int) -> Check:
    passed = bool(gap <= limit)
    detail = (
        f"The log posterior {'is' if passed else 'is not'} that of the table's own rows: computed "
        f"plainly from them at {draws} draws, it differs by up to {gap:.2g}, against a "
        f"limit of {limit:.2g}."
    )
    return Check(NAME, "audit", gap, limit, passed, detail)
