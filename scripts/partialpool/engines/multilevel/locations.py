"""The coefficients, and an ordinal outcome's cut points: their names and their normal prior.

The engines work with an intercept and with cut points that sum to 0. What is published of an
ordinal model is each cut point less that intercept.
"""

from dataclasses import replace

import numpy as np

from partialpool.arrays import Floats
from partialpool.model.description import Model
from partialpool.model.design import Design
from partialpool.model.draws import State, stacked
from partialpool.model.likelihoods.ordinal import cut_names
from partialpool.model.priors.centring import centring, constant_columns
from partialpool.model.priors.density import location_moments
from partialpool.model.priors.grammar import Prior


class Locations:
    def __init__(self, data: Design, model: Model, level: float, sd: float) -> None:
        """The default priors put the linear predictor at `level`, and have this sd."""
        assert data.coding
        coding, columns = data.coding, data.coding.fixed
        self.cuts, lost = cut_names(data.categories), int(bool(data.categories))
        self.coefficients = [model.coefficient_name(column.name) for column in columns[lost:]]
        self.names = self.cuts + self.coefficients
        shares = np.arange(1, len(self.cuts) + 1) / (len(self.cuts) + 1)
        constant = constant_columns(coding, columns)
        means = [
            *np.log(shares / (1 - shares)),
            *(level * (at in constant) for at in range(lost, len(columns))),
        ]
        terms = [None] * len(self.cuts) + [
            ":".join(variable.name for variable in own) if any(v.levels for v in own) else None
            for own in ([coding.variables[at] for at in c.variables] for c in columns[lost:])
        ]
        self.default_priors = {
            name: Prior("normal", (float(mean), sd), term, centred=True)
            for name, mean, term in zip(self.names, means, terms, strict=True)
        }
        self._terms = [()] * len(self.cuts) + [column.variables for column in columns[lost:]]
        # From the engines' coefficients to the published values, and from those to centred ones.
        self.of_columns = np.vstack(
            [-np.eye(1, len(columns)).repeat(len(self.cuts), 0), np.eye(len(columns))[lost:]]
        )
        whole, count = centring(data, columns), len(self.cuts)
        self._centring = np.eye(len(self.names))
        self._centring[count:, count:] = whole[lost:, lost:]
        self._centring[:count, count:] = -whole[:lost, lost:].sum(axis=0)

    def as_rows(self, priors: dict[str, Prior]) -> tuple[Floats, Floats]:
        """A and b, such that the log prior of the published values x is −‖A x − b‖²/2."""
        chosen = [priors[name] for name in self.names]
        plain = [replace(p, name="flat", arguments=()) if p.centred else p for p in chosen]
        mean, precision = location_moments(plain)
        units = np.sqrt(np.diag(precision)).clip(1e-150)
        values, vectors = np.linalg.eigh(precision / np.outer(units, units))
        rows = (vectors * np.sqrt(values.clip(0))).T * units * (np.diag(precision) > 0)
        found, targets = [rows], [rows @ mean]
        is_centred = np.array([prior.centred for prior in chosen], dtype=bool)
        for term in dict.fromkeys(self._terms):
            in_term = np.array([own == term for own in self._terms])
            if not len(own := np.flatnonzero(in_term & is_centred)):
                continue
            rows = self._centring[own]
            if len(own) < in_term.sum():
                # Those that are left keep their joint prior, whatever the others' values.
                inverse = np.linalg.inv(self._centring[np.ix_(in_term, in_term)])[
                    is_centred[in_term]
                ]
                rows = np.linalg.solve(
                    np.linalg.cholesky(inverse @ inverse.T), inverse @ self._centring[in_term]
                )
            means, sds = np.array([chosen[at].arguments for at in own]).T
            found.append(rows / sds[:, None])
            targets.append(means / sds)
        return np.vstack(found), np.concatenate(targets)

    def offsets(self, gaps: Floats) -> Floats:
        """The engines' cut points, from the gaps between them, then a 0 for each coefficient."""
        found = np.zeros((len(gaps), len(self.names)))
        if self.cuts:
            cuts = np.pad(gaps.cumsum(axis=1), ((0, 0), (1, 0)))
            found[:, : len(self.cuts)] = cuts - cuts.mean(axis=1, keepdims=True)
        return found

    def by_column(self, state: State) -> Floats:
        """The coefficient of each shared column. An ordinal model's intercept is 0."""
        return np.pad(stacked(state, self.coefficients), ((0, 0), (int(bool(self.cuts)), 0)))
