"""A formula's priors as docs/formulas.md promises them, and their density."""

import math
import re

import numpy as np
import pandas as pd
from scipy import stats

from partialpool.arrays import Floats
from partialpool.model.formula.terms import Term
from partialpool.verify.audit.formulas.columns import PlainColumn, Table
from partialpool.verify.audit.formulas.rows import Draw, PlainFormula
from partialpool.verify.audit.priors import Written, log_prior, read
from partialpool.verify.audit.rows import MismatchError


def _spans_constant(table: Table, columns: list[PlainColumn], term: Term) -> bool:
    own = [column for column in columns if column.term == term]
    is_categories = all(map(table.is_category, own[0].term))
    return is_categories and bool(
        (np.sum([column.values for column in own], axis=0) == 1)[table.size > 0].all()
    )


def centring(table: Table, columns: list[PlainColumn]) -> Floats:
    """The matrix that gives the coefficients of the centred columns."""
    informed, count = table.size > 0, len(columns)
    values = (
        np.array([column.values[informed] for column in columns]).reshape(count, informed.sum()).T
    )
    terms = list(dict.fromkeys(column.term for column in columns))
    level = next((term for term in terms if _spans_constant(table, columns, term)), None)
    found, done = np.zeros((count, count)), list[int]()

    def sources(term: Term) -> set[tuple[str, bool]]:
        return {(name, table.is_category(v)) for v in term for name in v.columns}

    for term in sorted(terms, key=lambda term: term != level):
        own = [at for at, column in enumerate(columns) if column.term == term]
        within = [
            at
            for at in done
            if columns[at].term == level or sources(columns[at].term) <= sources(term)
        ]
        cells, square = pd.DataFrame({"all": 0}, index=range(len(values))), 1.0
        for variable in term:
            parts = table.parts(variable)
            stacked = np.array(list(parts.values()))[:, informed]
            if table.is_category(variable):
                is_whole = count == 1 or all(
                    any(f":{part}:" in f":{columns[at].name}:" for at in own) for part in parts
                )
                cells[variable.written()], square = (
                    stacked.argmax(axis=0),
                    square / len(parts) / (2 - is_whole),
                )
            elif len(parts) == 1 and len(pd.unique(stacked[0])) <= 2:
                cells[variable.written()], square = stacked[0], square / 4
        cell = cells.groupby(list(cells), sort=False).ngroup()
        size = pd.Series(table.size[informed])
        root = np.sqrt(size / size.groupby(cell).transform("sum") / cell.nunique()).to_numpy()[
            :, None
        ]
        along = np.linalg.lstsq(root * values[:, within], root * values[:, own])[0]
        left = values[:, own] - values[:, within] @ along
        scale = np.asarray(np.linalg.qr(root * left / math.sqrt(square), mode="r"))
        scale = scale * np.sign(scale.diagonal())[:, None]
        if term != level and len(own) > 1 and cell.nunique() > 1:
            firsts = np.linalg.solve(scale.T, left[cell.drop_duplicates().index].T)
            scale = np.linalg.qr(firsts, mode="complete")[0].T @ scale
        found[np.ix_(within, own)], found[np.ix_(own, own)] = along, scale
        values[:, own] = np.linalg.solve(scale.T, left.T).T
        done += own
    return found


class PlainPriors:
    def __init__(self, plain: PlainFormula, printed: dict[str, str]) -> None:
        self.plain, model = plain, plain.model
        self.is_centred = {name: text.startswith("centred ") for name, text in printed.items()}
        self.laws = {name: read(text.removeprefix("centred ")) for name, text in printed.items()}
        self.cuts = [name for name in printed if name.startswith("cut[")]
        self.coefficients = {model.coefficient_name(column.name): column for column in plain.fixed}
        self.of_fixed = centring(plain.table, plain.fixed)
        self.blocks = [
            (at, b, centring(plain.table, b)) for at, own in enumerate(plain.varying) for b in own
        ]
        self._require_promised()

    def _names(self, factor: int, block: list[PlainColumn]) -> tuple[list[str], list[str]]:
        name = self.plain.model.varying_name
        pairs = [f"{a.name},{b.name}" for at, a in enumerate(block) for b in block[at + 1 :]]
        return [name("tau", c.name, factor) for c in block], [name("rho", p, factor) for p in pairs]

    def _scales(self) -> tuple[float, float, float, dict[str, Written]]:
        """The level, the sd of a coefficient, the scale of an sd, and the likelihood's priors."""
        plain, model = self.plain, self.plain.model
        y, n = plain.outcome, plain.size
        if model.has_sd:
            y = model.likelihood.link(y) - plain.offset
            has_level = any(_spans_constant(plain.table, plain.fixed, c.term) for c in plain.fixed)
            noise = (model.known_sd or 0) ** 2 if plain.se is None else 1 / np.median(plain.se**-2)
            square = np.mean((y - y.mean() * has_level) ** 2)
            between = math.sqrt(square + 4 * noise)
            own = {"sigma": ("student_t", [3, 0, between])} if model.dispersed or not noise else {}
            return y.mean(), 10 * math.sqrt(square + noise), between, own
        rate = (y.sum() + 0.5 * model.likelihood.is_count) / (n.sum() + model.likelihood.has_trials)
        level = float(model.likelihood.link(np.array(rate))) - np.average(plain.offset, weights=n)
        trial = rate * (1 - rate) if model.likelihood.has_trials else 1
        positive = [
            name for name, kind in model.likelihood.parameters.items() if kind == "positive"
        ]
        return level, 2.5, 1, dict.fromkeys(positive, ("lognormal", [2 - math.log(trial), 2.5]))

    def _require_promised(self) -> None:
        plain, given = self.plain, self.plain.model.priors
        level, sd, scale, own = self._scales()
        wanted = {name: (False, law) for name, law in own.items()}
        terms = {}
        for place, name in enumerate(self.cuts, 1):
            wanted[name] = True, ("normal", [math.log(place / (len(self.cuts) + 1 - place)), sd])
        constant = next(
            (c.term for c in plain.fixed if _spans_constant(plain.table, plain.fixed, c.term)), None
        )
        for name, column in list(self.coefficients.items())[bool(self.cuts) :]:
            wanted[name] = True, ("normal", [level * (column.term == constant), sd])
            parts = (
                v.columns[0] if plain.table.is_category(v) else v.written() for v in column.term
            )
            terms[name] = f"coef[{':'.join(parts)}]"

        def users(name: str) -> str | None:
            keys = (name, terms.get(name, name), re.split(r"\[", name)[0])
            return next((given[key].strip() for key in keys if key in given), None)

        for factor, block, matrix in self.blocks:
            sds, correlations = self._names(factor, block)
            centred = len(block) > 1 and all(
                (users(n) or "centred").startswith("centred") for n in sds + correlations
            )
            widths = np.linalg.norm(np.linalg.inv(matrix), axis=1)
            is_far = (widths * np.linalg.norm(matrix, axis=0)).max() > 9 and not centred
            for name, width in zip(sds, widths, strict=True):
                wanted[name] = centred, ("student_t", [3, 0, scale * (1 if centred else width)])
            wanted |= dict.fromkeys(correlations, (centred, ("lkj", [0.5 if is_far else 2])))
        if wanted.keys() != self.laws.keys():
            raise MismatchError(f"the parameters should be {', '.join(wanted)}")
        for name, (centred, (law, arguments)) in wanted.items():
            if text := users(name):
                centred, (law, arguments) = (
                    text.startswith("centred"),
                    read(text.removeprefix("centred")),
                )
            found = self.laws[name]
            is_same = (centred, law) == (self.is_centred[name], found[0])
            if not is_same or not np.allclose(
                found[1], arguments, 1e-5, 1e-7 * np.abs(arguments[-1:]).sum()
            ):
                numbers = ", ".join(f"{number:g}" for number in arguments)
                raise MismatchError(
                    f"the prior of {name} should be {'centred ' * centred}{law}({numbers})"
                )

    def _of_locations(self, draw: Draw) -> float:
        names, terms = list(self.coefficients), [c.term for c in self.coefficients.values()]
        values = np.array([draw.get(name, 0.0) for name in names])
        centred, found = self.of_fixed @ values, 0.0
        for name in self.cuts:
            found += float(
                log_prior(self.laws[name], draw[name] - centred[0] * self.is_centred[name])
            )
        categories = [t for t in dict.fromkeys(terms) if any(map(self.plain.table.is_category, t))]
        average = sum(
            v / (terms.count(t) + 1) for v, t in zip(values, terms, strict=True) if t in categories
        )
        for term in dict.fromkeys(terms):
            own = [at for at, name in enumerate(names) if terms[at] == term and name in self.laws]
            kept = [at for at in own if self.is_centred[names[at]]]
            tied = [at for at in own if self.laws[names[at]][0] == "contrast"]
            for at in set(own) - {*kept, *tied}:
                law, arguments = self.laws[names[at]]
                is_averaged = law == "averaged"
                found += float(
                    log_prior(
                        ("normal" if is_averaged else law, arguments),
                        np.array(values[at] + average * is_averaged),
                    )
                )
            if tied:
                scaled = [values[at] / self.laws[names[at]][1][0] for at in tied]
                found += stats.multivariate_normal.logpdf(scaled, cov=(np.eye(len(tied)) + 1) / 2)
            standard = centred[kept]
            if 0 < len(kept) < len(own):
                back = np.linalg.inv(self.of_fixed[np.ix_(own, own)])[np.isin(own, kept)]
                standard = np.linalg.solve(np.linalg.cholesky(back @ back.T), back @ centred[own])
            found += sum(
                float(log_prior(self.laws[names[at]], x))
                for at, x in zip(kept, standard, strict=True)
            )
        return found

    def log_density(self, draw: Draw) -> float:
        """Of the published parameters."""
        found = self._of_locations(draw)
        done = {*self.cuts, *self.coefficients}
        for factor, block, matrix in self.blocks:
            sds, correlations = self._names(factor, block)
            covariance = own = self.plain.covariance(draw, factor, block)
            if self.is_centred[sds[0]]:
                covariance = matrix @ own @ matrix.T
            taus = np.sqrt(covariance.diagonal())
            found += sum(
                float(log_prior(self.laws[n], tau)) for n, tau in zip(sds, taus, strict=True)
            )
            for name in correlations[:1]:
                found += (self.laws[name][1][0] - 1) * np.linalg.slogdet(
                    covariance / np.outer(taus, taus)
                )[1]
            # The sds and correlations of a covariance of size q take it with the Jacobian Π τ^q.
            found += len(block) * float(np.log(np.sqrt(own.diagonal()) / taus).sum())
            done |= {*sds, *correlations}
        return found + sum(
            float(log_prior(self.laws[n], np.array(draw[n]))) for n in self.laws.keys() - done
        )
