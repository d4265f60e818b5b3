"""What to do about a failed check, with the formula that does it."""

from dataclasses import dataclass, field
from typing import Any

from partialpool.checks.predictors import Suspect, suspects
from partialpool.checks.scopes import GROUPS, SLOPES, WITHIN, Scope
from partialpool.checks.searches import Candidate
from partialpool.checks.words import listed
from partialpool.config.limits import MAX_VARYING
from partialpool.engines.protocol import AnyEngine
from partialpool.model.formula.editing import edited, factor_text
from partialpool.model.formula.syntax import parse_tree, quoted
from partialpool.model.formula.terms import parse_formula
from partialpool.model.keys import as_formula

_OUTCOME_KEYS = ("outcome", "successes", "events")
_REPLACED_KEYS = ("model", *_OUTCOME_KEYS, "covariates", "varying")
_MOST_CATEGORIES = 3  # that get a slope each; more share one sd, as an inner factor's levels


@dataclass(frozen=True)
class Cure:
    template: str = ""  # its field {use} holds a user's text, and so is filled in last
    values: dict[str, Any] = field(default_factory=dict)


class Advice:
    def __init__(self, engine: AnyEngine) -> None:
        self.model, self.data = model, data = engine.model, engine.data
        self.is_written = bool(model.formula) and not model.from_keys
        self.keys = data.table.keys if data.table else {}
        self.formula = model.formula or str(as_formula(model).formula)
        if not self.is_written:
            outcome = next(filter(None, map(self.keys.get, _OUTCOME_KEYS)), "y")
            self.formula = edited(self.formula, response=quoted(outcome))
        self.factors = list(parse_formula(self.formula).bars)
        # Effects that are computed from two arms or read as ratios are no column for a formula.
        self.can_be_written = self.is_written or not (data.arms or self.keys.get("measure"))

    def _cure(self, template: str, family: str | None = None, **changes: Any) -> Cure:
        text = f"`formula: {edited(self.formula, **changes)}`"
        if not self.is_written and self.model.family != "gaussian":
            family = family or self.model.family
        text += f" with `family: {family}`" * bool(family)
        if not self.is_written:
            given = [key for key in _REPLACED_KEYS if self.keys.get(key)] or ["model"]
            given += [key for key in ("center", "correlated") if self.keys.get(key) is False]
            text += f", in place of {listed([f'`{key}`' for key in given], 'and')}"
        return Cure(template, {"use": text})

    def for_bend(self, found: Candidate) -> Cure:
        if not self.can_be_written:
            return Cure("Transform it.")
        return self._cure(
            "To let it bend, use {use}.", shared=[f"I({found.suspect.term}^{found.detail})"]
        )

    def for_slopes(self, found: list[Candidate]) -> Cure:
        if not self.can_be_written:
            return Cure()
        slopes: dict[int, list[str]] = {}
        widths, factors = [len(term.columns) for term in self.model.terms], []
        for suspect, at in ((own.suspect, own.detail) for own in found):
            more = max(suspect.categories - 1, 1)
            if suspect.categories > _MOST_CATEGORIES or (
                suspect.categories and widths[at] + more > MAX_VARYING
            ):
                factors.append(factor_text([*self.factors[at], suspect.column]))
            elif widths[at] + more <= MAX_VARYING:
                slopes.setdefault(at, []).append(suspect.term)
                widths[at] += more
        if not (slopes or factors):
            return Cure(
                f"A factor takes at most {MAX_VARYING} varying terms, so another would have to go."
            )
        return self._cure("To allow for it, use {use}.", slopes=slopes, factors=factors)

    def for_odds(self, found: Candidate) -> Cure:
        if self.keys.get("categories"):
            return Cure(
                "To see each step's own effect, split the outcome there into yes and no, "
                "and use `family: binomial`."
            )
        response = f"I({self._response} > {self.model.categories[found.detail]})"
        return self._cure("For that step's own effect, use {use}.", "binomial", response=response)

    def for_trend(self, scope: Scope, column: str) -> Cure:
        if not self.can_be_written or not (self.is_written or scope.kind == SLOPES):
            return Cure("Make it a covariate.")
        terms = [quoted(column)] * (column not in parse_formula(self.formula).predictors)
        if scope.kind == SLOPES:
            terms += [f"{slope.term}:{quoted(column)}" for slope in self._slopes_of(scope)]
        return self._cure("Use {use}.", shared=terms) if terms else Cure()

    def _slopes_of(self, scope: Scope) -> list[Suspect]:
        found = [own for own in suspects(self.data) if scope.factor in own.varies_by]
        if not (coding := self.data.coding):
            return found
        (column,) = (own for own in coding.varying[scope.factor] if own.name == scope.column)
        used = {name for at in column.variables for name in coding.variables[at].expression.columns}
        return [own for own in found if own.column in used]

    @property
    def _response(self) -> str:
        return parse_formula(self.formula).response.written(True)

    def for_statistic(self, scope: Scope, name: str, is_high: bool) -> Cure:
        """An empty one if the check's own sentence says all that can be said."""
        inner = factor_text(self.factors[scope.factor])
        if (name, is_high) == ("skewness", True) and scope.kind == WITHIN:
            return self._for_upward_skew()
        if not self.can_be_written:
            return Cure()
        match scope.kind == WITHIN, name, is_high:
            case True, "skewness", False if self.model.family == "lognormal":
                if self.data.se is None and not self.model.known_sd:
                    return self._cure(
                        "Try {use}, or `family: gaussian`.", "gamma", response=self._unlogged
                    )
            case True, "spread", True if self.data.se is not None and not self.model.dispersed:
                text = "For a spread between the estimates of one {group}, set `dispersion: true`."
                if not self.is_written:
                    return Cure(text)
                text += " Or number the rows in a column ROW, and use {use}."
                return self._cure(text, factors=[f"{inner}:ROW"])
            case True, "spread", True if (
                self.model.likelihood.is_count and not self.model.dispersed
            ):
                return Cure("To allow for it, set `dispersion: true`.")
            case True, "excess_zeros", True if not self.model.likelihood.has_trials:
                text = "No family has extra zeros. To model whether there is any event, use {use}."
                return self._cure(text, "binomial", response=f"I({self._response} > 0)")
            case True, "neighbours", True:
                text = "If they share something, such as a session, name its COLUMN in {use}."
                return self._cure(text, factors=[f"{inner}:COLUMN"])
            case False, "neighbours", True if scope.kind == GROUPS:
                text = "If they share something, such as a region, name its COLUMN in {use}."
                return self._cure(text, factors=["COLUMN"])
        return Cure()

    @property
    def _unlogged(self) -> str:
        response = parse_tree(self.formula).arguments[0]
        is_logged = response.is_a("call", "log") and self.keys.get("family") != "lognormal"
        return (response.arguments[0] if is_logged else response).written(True)

    def _for_upward_skew(self) -> Cure:
        model, data = self.model, self.data
        if model.likelihood.is_count or model.family == "lognormal" or data.se is not None:
            return Cure()
        if data.outcome.min() <= 0 or model.known_sd or not self.can_be_written:
            return Cure("A transformation of the outcome, such as a root, may fit better.")
        return self._cure("Their logarithm may fit better: use {use}.", "lognormal")
