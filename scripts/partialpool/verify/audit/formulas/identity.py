"""Holding a formula's engine to the rows, by the identity of ../identity.py.

The engine gives each of its draws a weight and the density with which it was proposed. Their logs
must add up to the log joint density, computed plainly from the table, but for one constant.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from partialpool.arrays import Floats, evenly_spaced
from partialpool.model.draws import LATENT
from partialpool.model.rows_table import as_table
from partialpool.results import Check, Solution, Tables
from partialpool.verify.audit.formulas.estimates import PlainLevels
from partialpool.verify.audit.formulas.priors import PlainPriors
from partialpool.verify.audit.formulas.rows import Draw, PlainFormula
from partialpool.verify.audit.identity import LIMIT, in_sds, refusal, verdict_on
from partialpool.verify.audit.rows import MismatchError

if TYPE_CHECKING:
    from partialpool.engines.multilevel.core import Multilevel

_DRAWS, _FEWER_DRAWS, _MANY_ROWS = 10, 4, 200_000
_NUDGES = (2e-16, 4e-16, 8e-16)  # several, since rounding can hide the effect of any one
_TAIL = 1.3  # how much further from the mode every third draw is moved
# In posterior sds. The engine averages a mean outcome over clusters of rows, where they are many.
_MEANS_LIMIT = 0.05


def _nudged(draw: Draw, share: float) -> Draw:
    """With each number changed by about this share of itself, and not all alike."""
    return {name: value * (1 - share * (at % 3)) for at, (name, value) in enumerate(draw.items())}


class _Audit:
    def __init__(self, engine: Multilevel, solution: Solution) -> None:
        self.engine, model = engine, engine.model
        labels = [list(factor.labels) for factor in engine.data.factors]
        parsed = engine.data.table or as_table(engine.data, model)
        self.plain = PlainFormula(parsed, model, list(engine.priors), labels)
        self.priors = PlainPriors(self.plain, {n: str(prior) for n, prior in engine.priors.items()})
        count = _DRAWS if len(self.plain.size) < _MANY_ROWS else _FEWER_DRAWS
        stretch = np.where(np.arange(count) % 3 == 2, _TAIL, 1)[:, None]
        self.nodes = solution.mode + stretch * (solution.draws[:count] - solution.mode)
        self.sds = np.minimum(solution.draws.std(axis=0), 0.25)
        self.drawn = engine.weighted_draws(self.nodes, 1, np.random.default_rng(0))
        self.shapes = [
            (len(t.columns), len(own)) for t, own in zip(model.terms, labels, strict=True)
        ]

    def _draw(self, at: int) -> tuple[Draw, list[Floats]]:
        state = self.drawn.state
        parts = np.split(state[LATENT][at], np.cumsum(np.prod(self.shapes, axis=1)))
        effects = [own.reshape(shape) for own, shape in zip(parts, self.shapes, strict=False)]
        return {name: float(state[name][at]) for name in self.engine.priors}, effects

    def _log_jacobian(self, nudge: float) -> Floats:
        """From the engine's coordinates to the published scales, by central differences.

        Far from a predictor's origin the published correlations bend too sharply for that. So the
        differences are of the centred covariances, which are linear in the published ones. The sds
        and correlations of a covariance of size q take it with the Jacobian Π τ^q.
        """
        found, moves = [], np.diag(self.sds / 20)
        for at, node in enumerate(self.nodes):
            given = self.engine.scales.at(np.vstack([node + moves, node - moves])).published
            smooth = []
            for side, values in enumerate(np.transpose(list(given.values()))):
                draw = _nudged(dict(zip(given, values, strict=True)), nudge * (side < len(moves)))
                own = [[draw[name] for name in self.engine.scales.own]]
                for factor, block, matrix in self.priors.blocks:
                    centred = matrix @ self.plain.covariance(draw, factor, block) @ matrix.T
                    own.append(centred[np.triu_indices(len(block))].tolist())
                smooth.append(np.concatenate(own))
            log_volume = np.linalg.slogdet(np.subtract(*np.split(np.array(smooth), 2)))[1]
            for factor, block, _ in self.priors.blocks:
                variances = self.plain.covariance(self._draw(at)[0], factor, block).diagonal()
                log_volume -= len(block) * np.log(variances).sum() / 2
            found.append(log_volume)
        return np.array(found)

    def constants(self, nudge: float = 0.0) -> Floats:
        found = []
        for draw, effects in map(self._draw, range(len(self.nodes))):
            draw = _nudged(draw, nudge)
            of_rows = self.plain.log_likelihood(draw, effects)
            found.append(
                of_rows + self.plain.log_effects(draw, effects) + self.priors.log_density(draw)
            )
        return np.asarray(
            found + self._log_jacobian(nudge) - self.drawn.log_weights - self.drawn.log_proposal
        )

    def standardising_error(self, tables: Tables) -> float:
        """Of a few levels' published estimates, and of the overall values, in posterior sds."""
        (draw, effects), gaps = self._draw(0), [0.0]
        state = {name: values[:1] for name, values in self.drawn.state.items()}
        overall, population = (
            self.engine.standard.overall(state),
            tables.population.set_index("parameter"),
        )
        variances, start = self.plain.variances(draw), 0
        shares = [name for name in overall if name.startswith("share[")]
        for name, variance in zip(shares, variances, strict=False):
            of_share: Any = population.loc[name]
            gaps.append(in_sds(overall[name][0], variance / sum(variances), of_share))
        for factor, panel in enumerate(self.engine.panels):
            plain, count = PlainLevels(self.plain, factor), panel.data.group_count
            units, names = evenly_spaced(count, 2), [each.name for each in panel.model.estimands]
            published = panel.draw_units(state, np.arange(count), np.random.default_rng(0))
            for unit in units.tolist():
                for name, wanted in plain.estimates(unit, draw, effects, False).items():
                    if name in names:
                        row = tables.groups.iloc[start + names.index(name) * count + unit]
                        gaps.append(in_sds(published[name][0, unit], wanted, row))
            # Typical values are averaged as the estimates are, so one plain value anchors them.
            typical = panel.publisher.publish(state, panel.publisher.mix.typical)
            first = plain.estimates(0, draw, effects, True)
            for row_name, name in panel.publisher.overall_of.items():
                if name in first:
                    wanted = typical[name].mean() - typical[name][0, 0] + first[name]
                    summaries: Any = population.loc[row_name]
                    gaps.append(in_sds(overall[row_name][0], wanted, summaries))
            start += len(names) * count
        return float(np.max(gaps))


def audit_formula(engine: Any, solution: Solution) -> Check:
    with np.errstate(all="ignore"):
        try:
            found = _Audit(engine, solution)
            constants = found.constants()
        except MismatchError as error:
            return refusal(str(error))
        except np.linalg.LinAlgError:
            return refusal(
                "a published correlation is too near 1 or -1 to be checked. Centre its predictor"
            )
        gaps, limits = np.abs(constants - np.median(constants)), np.full(len(constants), LIMIT)
        if gaps.max() > LIMIT:  # by how much the published numbers' last digits matter at each draw
            changes = [found.constants(nudge) - constants for nudge in _NUDGES]
            limits = np.minimum(limits + 5 * np.abs(changes).max(axis=0), 1)
        worst = (gaps / limits).argmax()
        gap, limit = float(gaps[worst]), float(limits[worst])
        of_means = found.standardising_error(solution.tables)
        is_exact = engine.model.family == "gaussian"
        of_means *= limit / (LIMIT if is_exact else _MEANS_LIMIT)
        gap = float(np.max([gap, of_means]))
    return verdict_on(gap, limit, len(constants))
