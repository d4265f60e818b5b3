"""Holding an engine to the rows, by an identity that is true whatever the parameters are.

For any hyperparameters φ and effects u, by Bayes' rule (Chib 1995, "Marginal likelihood from the
Gibbs output"),

    log p(y | u, φ) + log p(u | φ) + log p(φ)  −  log p(u | φ, y)  −  log p(φ | y)

is the one constant log p(y). The first three terms are computed here from the user's columns, and
the last two are the engine's. So a fault in anything that Stan and the analytic route both read,
such as the coding of the columns, their sums, or the priors, makes it vary from draw to draw.
"""

from typing import TYPE_CHECKING

import numpy as np

from partialpool.arrays import Floats, evenly_spaced
from partialpool.model.rows_table import as_table
from partialpool.results import Check, Solution
from partialpool.verify.audit import priors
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


class _Audit:
    def __init__(self, engine: "Engine", solution: Solution) -> None:
        self.engine, model, groups = engine, engine.model, solution.tables.groups
        units = groups[groups["parameter"] == model.estimands[0].name]
        table = engine.data.table or as_table(engine.data, model)
        self.rows = rows = plain_rows(table, model, units, list(engine.priors))
        self.priors = {name: priors.read(str(prior)) for name, prior in engine.priors.items()}
        priors.require_promised(self.priors, model, rows)
        self.joint = PlainJoint(model, rows, len(units))
        count = _DRAWS if len(self.joint.repeats) < _MANY_ROWS else _FEWER_DRAWS
        stretch = np.where(np.arange(count) % 3 == 2, _TAIL, 1)[:, None]
        self.nodes = solution.mode + stretch * (solution.draws[:count] - solution.mode)
        self.sds = np.minimum(solution.draws.std(axis=0), 0.25)
        self.state = self._state_at(self.nodes)
        drawn = engine.draw_units(self.state, np.arange(len(units)), np.random.default_rng(0))
        # Any effects will do, so those that have rounded to a bound are moved inside it.
        self.effects = {e.name: drawn[e.name].clip(*_INSIDE[e.support]) for e in model.estimands}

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

    def constants(self, nodes: Floats, state: Draws, effects: Draws) -> Floats:
        published = {name: state[name] for name in self.priors}
        plain = self.joint.log_density(published, effects) + self._log_jacobian(nodes)
        plain += sum(priors.log_prior(prior, state[name]) for name, prior in self.priors.items())
        engine = self.engine
        return plain - engine.log_density(nodes) - engine.log_conditional(nodes, state, effects)

    def rounding(self, constants: Floats) -> float:
        """How much they change when only the inputs' last digits do. A fault would not change."""
        rng = np.random.default_rng(2)
        nodes = self.nodes + 1e-9 * self.sds * rng.standard_normal(self.nodes.shape)

        def jiggled(draws: Draws) -> Draws:
            return {k: v + np.spacing(v) * rng.integers(-3, 4, v.shape) for k, v in draws.items()}

        again = self.constants(nodes, jiggled(self._state_at(nodes)), jiggled(self.effects))
        return float(np.abs(again - constants).max())

    def inner_error(self) -> float:
        """A few latent effects' posteriors must each integrate to 1 under a plain dense rule."""
        engine, rows = self.engine, self.rows
        index = rows.group if rows.parent is None else rows.parent
        lengths, sizes = np.bincount(index), np.bincount(index, np.maximum(rows.size, rows.outcome))
        tau, worst = self.state["tau"][0], 0.0
        for region in lengths.argsort()[evenly_spaced(engine.latent_count, 3)]:
            # From a draw of the effect, steps grow from below its sd to past its prior's range.
            unit = 0.5 / np.sqrt(sizes[region] + tau**-2)
            t = np.arange(-1, 1, 1 / 150) * np.arcsinh(15 * tau / unit)
            if len(t) * lengths[region] > _DENSE_TERMS and worst:
                break
            effects = self.state["latent effects"][0, region] + unit * np.sinh(t)
            found = engine.latent_log_density(self.nodes[:1], region[None], effects[None, :, None])
            mass = np.exp(found[0, :, 0]) @ np.cosh(t) * unit * (t[1] - t[0])
            worst = float(np.max([worst, abs(np.log(mass))]))
        return worst


def audit(engine: "Engine", solution: Solution) -> Check:
    with np.errstate(all="ignore"):
        try:
            found = _Audit(engine, solution)
        except MismatchError as error:
            return Check(
                NAME, "audit", np.inf, LIMIT, False, f"The audit of the rows failed: {error}."
            )
        constants = found.constants(found.nodes, found.state, found.effects)
        gap, limit = float(np.abs(constants - np.median(constants)).max()), LIMIT
        if gap > limit:
            limit = min(limit + 5 * found.rounding(constants), _MOST_ROUNDING)
        if engine.latent_count:
            gap = float(np.max([gap, found.inner_error()]))
    passed = bool(gap <= limit)
    detail = (
        f"The log posterior {'is' if passed else 'is not'} that of the table's own rows: computed "
        f"plainly from them at {len(constants)} draws, it differs by up to {gap:.2g}, against a "
        f"limit of {limit:.2g}."
    )
    return Check(NAME, "audit", gap, limit, passed, detail)
