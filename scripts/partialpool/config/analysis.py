"""One analysis: its keys, and the slices of them that each step needs."""

import math
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Any, Literal, cast

from pydantic import Field

from partialpool.config.sections import Arm, ArmColumns, Calibrate, Recover, Sampler, Simulate
from partialpool.config.values import (
    Columns,
    Count,
    Day,
    Encoding,
    FilePath,
    Label,
    Labels,
    LabelsOrByColumn,
    Level,
    Listed,
    Number,
    Positive,
    Section,
    Seed,
    Text,
)
from partialpool.model.description import COUNT_MEASURES, Family, GroupTerm, Model
from partialpool.model.formula.syntax import Node
from partialpool.model.formula.terms import Formula, parse_formula
from partialpool.model.keys import named_model
from partialpool.model.simulation_plan import SimulationPlan
from partialpool.sampler.settings import SamplerSettings

ModelName = Literal["binomial", "normal", "regression", "poisson", "logistic"]
FamilyName = Literal[
    "gaussian", "lognormal", "binomial", "poisson", "negative_binomial", "gamma", "ordinal"
]
Measure = Literal[
    "log_odds_ratio",
    "log_risk_ratio",
    "risk_difference",
    "mean_difference",
    "standardized_mean_difference",
    "log_hazard_ratio",
    "log_rate_ratio",
    "log_ratio",
    "correlation",
]
TimeUnit = Literal["seconds", "minutes", "hours", "days", "weeks", "months", "years"]
# What a reader calls a column and, where the plural is irregular, several of its values.
Words = Annotated[tuple[Text, ...], Field(min_length=1, max_length=2), Listed]
# These cannot be computed from two arms, only read as a paper printed them.
PRINTED_MEASURES = ("log_hazard_ratio", "log_rate_ratio", "log_ratio", "correlation")


@dataclass(frozen=True)
class Names:
    """What the user calls things, for reports."""

    group: str  # the inner level
    parent: str | None
    outcome: str  # the outcome, successes or events column, or a measure in words
    size: str  # the trials or exposure column, or else a plural such as "rows"


class Reading(Section):
    """The keys that reading a file depends on."""

    model: ModelName | None = None
    formula: Text | None = None
    family: FamilyName = "gaussian"
    categories: Annotated[tuple[Label, ...], Listed] = ()
    data: FilePath | None = None
    group: Columns = ()
    by: Columns = ()
    where: dict[Text, Annotated[Labels, Field(min_length=1)]] = Field(default_factory=dict)

    outcome: Text | None = None
    se: Text | None = None
    variance: Text | None = None
    known_sd: Positive | None = None
    ci_lower: Text | None = None
    ci_upper: Text | None = None
    ci_level: Level = 0.95
    successes: Text | None = None
    trials: Text | None = None
    success_value: Label | None = None
    expected: Text | None = None
    events: Text | None = None
    exposure: Text | None = None
    dispersion: Literal["auto"] | bool = "auto"

    measure: Measure | None = None
    likelihood: Literal["exact", "normal"] = "exact"
    treated: ArmColumns | None = None
    control: ArmColumns | None = None
    arm: Arm | None = None
    sd: Text | None = None
    n: Text | None = None

    varying: Columns = ()
    correlated: bool = True
    covariates: Columns = ()
    categorical: Columns = ()
    reference: dict[Text, Label] = Field(default_factory=dict)
    center: bool = True
    check_trend: Columns = ()

    time_unit: TimeUnit | None = None
    time_origin: Day = date(1970, 1, 1)
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    clock: Literal["h:mm", "m:ss"] | None = None

    sheet: Label | None = None
    header_row: Count | None = None
    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    encoding: Encoding | None = None
    decimal: Literal[".", ","] | None = None
    thousands: Literal[",", ".", " ", "'", ""] | None = None
    missing_values: LabelsOrByColumn | None = None
    not_missing: Annotated[tuple[Number, ...], Listed] = ()
    label_case: Literal["merge", "distinct"] | None = None
    total_row: Literal["keep", "drop"] | None = None

    @property
    def response(self) -> str | None:
        return self.outcome or self.successes or self.events

    @property
    def compares_arms(self) -> bool:
        """Whether each study's effect is computed from the data of its two arms."""
        return bool(self.arm or self.treated)

    @property
    def has_exact_arms(self) -> bool:
        return self.compares_arms and self.measure in COUNT_MEASURES and self.likelihood == "exact"

    @property
    def size_column(self) -> str | None:
        return self.trials or self.exposure

    @property
    def parsed_formula(self) -> Formula:
        """With a logged outcome as the lognormal family has it, and log offsets as exposure."""
        assert self.formula
        found = parse_formula(self.formula)
        if self.likelihood_name == "lognormal" != self.family:
            found = replace(found, response=found.response.arguments[0])
        exposure = self.exposure_in_formula
        kept = (n for n in found.offsets if not (n.is_a("call", "log") and exposure in n.arguments))
        return replace(found, offsets=tuple(kept))

    @property
    def lead(self) -> int | None:
        """Which of a formula's factors `group` names: in full, or by the last of its columns."""
        factors, wanted = list(self.parsed_formula.bars), ":".join(self.group)
        whole = [at for at, columns in enumerate(factors) if wanted in (":".join(columns), "")]
        return next(iter(whole or [at for at, c in enumerate(factors) if c[-1] == wanted]), None)

    @property
    def exposure_in_formula(self) -> Node | None:
        """The t of offset(log(t)), so that `theta` is a rate, as it is with the key `exposure`."""
        if not self.formula or self.likelihood_name != "poisson":
            return None
        logged = (
            n.arguments[0] for n in parse_formula(self.formula).offsets if n.is_a("call", "log")
        )
        return next((inner for inner in logged if self.exposure in (None, inner.written())), None)

    @property
    def named_categories(self) -> tuple[str, ...]:
        """The predictors that keys make categories, wherever they stand. A `reference` for
        factor(x) leaves x a number in the rest of the formula."""
        in_factor = parse_formula(self.formula).categories if self.formula else ()
        return (*self.categorical, *(name for name in self.reference if name not in in_factor))

    @property
    def outcome_columns(self) -> tuple[str, str | None, str | None] | None:
        """Those of the outcome, the failures and the trials, to which a simulation writes.
        None if a formula computes its outcome in a way that cannot be undone."""
        if not self.formula:
            return str(self.response), None, self.trials
        formula = self.parsed_formula
        match formula.response, formula.failures:
            case Node("column", name), None:
                return name, None, self.trials
            case Node("column", name), Node("column", failures):
                return name, failures, None
            case Node("column", name), Node("operator", "-", [Node("column", trials), taken]) if (
                taken.is_a("column", name)
            ):
                return name, None, trials
        return None

    @property
    def likelihood_name(self) -> Family:
        """Of a formula."""
        is_logged = parse_formula(str(self.formula)).response.is_a("call", "log")
        if self.family == "gaussian" and is_logged:
            return "lognormal"
        return "poisson" if self.family == "negative_binomial" else self.family


class Analysis(Reading):
    simulate: Simulate | None = None
    priors: dict[str, Text] = Field(default_factory=dict)

    better: Literal["higher", "lower"] | None = None
    threshold: Number | None = None
    threshold_ratio: Positive | None = None
    baseline: Annotated[tuple[Label, ...], Listed] = ()  # see find_group
    focus: Text | None = None
    predict: FilePath | None = None

    title: Text | None = None
    labels: dict[Text, Words] = Field(default_factory=dict)

    # load_config fills these in from the top level.
    seed: Seed = 1
    sampler: Sampler = Sampler()
    recover: Recover = Recover()
    calibrate: Calibrate = Calibrate()

    @property
    def levels(self) -> int:
        if self.formula:
            return 2
        return 1 + len(self.group or (self.simulate.groups if self.simulate else ()))

    @property
    def slope(self) -> str | None:
        """The predictor whose slope varies by group."""
        is_stated = self.simulate and not self.data
        if is_stated and self.model == "regression" and "varying" not in self.model_fields_set:
            return "x"
        return self.varying[0] if self.varying else None

    @property
    def is_log_ratio(self) -> bool:
        return str(self.measure).startswith("log_")

    @property
    def natural_scale(self) -> str | None:
        """What the measure is to a reader, if the tables hold its log or its Fisher's z."""
        return (
            "ratio"
            if self.is_log_ratio
            else "correlation"
            if self.measure == "correlation"
            else None
        )

    @property
    def threshold_in_tables(self) -> float | None:
        """On the scale of groups.csv: a log ratio or Fisher's z, if the measure is one."""
        if self.threshold_ratio is not None:
            return math.log(self.threshold_ratio)
        if self.threshold is not None and self.measure == "correlation":
            return math.atanh(self.threshold)
        return self.threshold

    def description(self) -> Model:
        if self.formula:
            return Model(
                self.likelihood_name,
                tuple(map(GroupTerm, self.parsed_formula.factors)),
                priors=dict(self.priors),
                known_sd=self.known_sd,
                dispersed=self.family == "negative_binomial",
                formula=self.formula,
                lead=self.lead or 0,
            )
        names = self.names()
        return named_model(
            str(self.model),
            self.group or [name for name in (names.parent, names.group) if name],
            slopes=self.varying or ([self.slope] if self.slope else []),
            fixed=self.covariates,
            correlated=self.correlated,
            known_sd=self.known_sd,
            priors=self.priors,
            family=cast("Family", self.measure) if self.has_exact_arms else None,
        )

    def sampler_settings(self) -> SamplerSettings:
        return SamplerSettings(**self.sampler.model_dump(), is_one_of_many=bool(self.by))

    def simulation_plan(self) -> SimulationPlan | None:
        if self.simulate is None:
            return None
        from partialpool.config.simulation import plan_of  # which needs this class

        return plan_of(self, self.simulate)

    def reading(self) -> dict[str, Any]:
        """The keys of Reading that differ from their defaults, as plain values."""
        keys = self.model_dump(
            mode="json", include=set(Reading.model_fields), exclude_defaults=True
        )
        if self.simulate and not (self.formula or self.data):
            # A `predict` file needs names for the simulated columns.
            names = self.names()
            keys["group"] = [name for name in (names.parent, names.group) if name]
            keys["varying"] = list(self.description().slopes)
            if self.model not in ("normal", "regression"):
                keys["exposure" if self.model == "poisson" else "trials"] = names.size
        return keys

    def words_for(self, column: str) -> tuple[str, ...]:
        """The column's entry in `labels`, if any. Column names match in any letter case."""
        folded = {name.casefold(): words for name, words in self.labels.items()}
        return self.labels.get(column) or folded.get(column.casefold(), ())

    def names(self) -> Names:
        if self.formula:
            formula, exposure = self.parsed_formula, self.exposure_in_formula
            size = exposure.written() if exposure else "trials" if formula.failures else "rows"
            factor = list(formula.bars)[self.lead or 0]
            return Names(factor[-1], None, formula.response.written(), self.size_column or size)
        *parent, group = self.group or ("parent", "group")[3 - self.levels :]
        outcome, size = {
            "binomial": ("successes", "trials"),
            "logistic": ("successes", "trials"),
            "poisson": ("events", "exposure"),
        }.get(str(self.model), ("y", "rows"))
        if self.measure:
            outcome = self.measure.replace("_", " ")
        else:
            outcome, size = self.response or outcome, self.size_column or size
        return Names(group, parent[-1] if parent else None, outcome, size)
