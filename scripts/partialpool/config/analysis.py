"""One analysis: its keys, and the slices of them that each step needs."""

import math
from dataclasses import dataclass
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
from partialpool.model.description import COUNT_MEASURES, Family, Model
from partialpool.model.keys import named_model
from partialpool.model.simulation_plan import SimulationPlan
from partialpool.sampler.settings import SamplerSettings

ModelName = Literal["binomial", "normal", "regression", "poisson", "logistic"]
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

    model: ModelName
    data: FilePath | None = None
    group: Columns = ()
    by: Columns = ()
    where: dict[Text, Annotated[Labels, Field(min_length=1)]] = Field(default_factory=dict)

    outcome: Text | None = None
    se: Text | None = None
    variance: Text | None = None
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


class Analysis(Reading):
    simulate: Simulate | None = None
    known_sd: Positive | None = None
    correlated: bool = True
    priors: dict[str, Text] = Field(default_factory=dict)

    better: Literal["higher", "lower"] | None = None
    threshold: Number | None = None
    threshold_ratio: Positive | None = None
    baseline: Annotated[tuple[Label, ...], Field(max_length=2), Listed] = ()  # see find_group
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
        return 1 + len(self.simulate.groups if self.simulate else self.group)

    @property
    def slope(self) -> str | None:
        """The predictor whose slope varies by group."""
        if self.simulate and self.model == "regression" and "varying" not in self.model_fields_set:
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
        names = self.names()
        return named_model(
            self.model,
            [name for name in (names.parent, names.group) if name],
            slopes=[self.slope] if self.slope else [],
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
        return SimulationPlan(
            groups=self.simulate.groups,
            size=self.simulate.size,
            truth=dict(self.simulate.truth),
            center=self.center,
        )

    def reading(self) -> dict[str, Any]:
        """The keys of Reading that differ from their defaults, as plain values."""
        keys = self.model_dump(
            mode="json", include=set(Reading.model_fields), exclude_defaults=True
        )
        if self.simulate:  # a `predict` file needs names for the simulated columns
            names = self.names()
            keys["group"] = [name for name in (names.parent, names.group) if name]
            keys["varying"] = [self.slope] if self.slope else []
            if self.model not in ("normal", "regression"):
                keys["exposure" if self.model == "poisson" else "trials"] = names.size
        return keys

    def words_for(self, column: str) -> tuple[str, ...]:
        """The column's entry in `labels`, if any. Column names match in any letter case."""
        folded = {name.casefold(): words for name, words in self.labels.items()}
        return self.labels.get(column) or folded.get(column.casefold(), ())

    def names(self) -> Names:
        *parent, group = self.group or ("parent", "group")[3 - self.levels :]
        outcome, size = {
            "binomial": ("successes", "trials"),
            "logistic": ("successes", "trials"),
            "poisson": ("events", "exposure"),
        }.get(self.model, ("y", "rows"))
        if self.measure:
            outcome = self.measure.replace("_", " ")
        else:
            outcome, size = self.response or outcome, self.size_column or size
        return Names(group, parent[0] if parent else None, outcome, size)
