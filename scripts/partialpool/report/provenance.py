"""What was analysed, how it was checked, and all that is needed to repeat it."""

from datetime import date
from typing import Any

import yaml

from partialpool.figures.words import called, quoted
from partialpool.privacy import shown_path
from partialpool.record import AnalysisRecord
from partialpool.report.table import PROSE, TEXT, Table, from_rows


def subject(record: AnalysisRecord) -> str:
    """One line on what was analysed."""
    analysis, names = record.analysis, record.analysis.names()
    nested = analysis.group[::-1] or (names.group, names.parent)
    groups = " within ".join(called(analysis, name) for name in nested if name)
    by = " / ".join(called(analysis, column) for column in analysis.by)
    each = f", for each {by}" if by else ""
    outcome = f"the {names.outcome}" if analysis.measure else called(analysis, names.outcome)
    if not record.has_many_fits and (value := next(record.fits()).outcome.value):
        each = f", where {by} is {quoted(value)}"
    source = shown_path(analysis.data) if analysis.data else "simulated data"
    if analysis.data and analysis.simulate:
        source = f"data simulated on the design of {source}"
    if analysis.formula:
        family = analysis.likelihood_name if analysis.family == "gaussian" else analysis.family
        kind = f"Hierarchical {family.replace('gaussian', 'normal').replace('_', ' ')} model"
        if analysis.se or analysis.variance or analysis.ci_lower or analysis.n:
            kind = "Meta-analysis by the formula"
        return f"{kind} {analysis.formula}{each}, from {source}."
    return f"Hierarchical {analysis.model} model of {outcome} by {groups}{each}, from {source}."


_MONTHS = """January February March April May June July August September October November
December"""  # strftime would follow the machine's locale, and the page is in English


def run_date(record: AnalysisRecord) -> str:
    if "date" not in record.verification:
        return ""
    day = date.fromisoformat(record.verification["date"])
    return f"{day.day} {_MONTHS.split()[day.month - 1]} {day.year}"


def check_table(checks: list[dict[str, Any]]) -> Table:
    rows = [[c["name"], "passed" if c["passed"] else "FAILED", c["detail"]] for c in checks]
    return Table(
        "Checks of the computation",
        from_rows({"Check": TEXT, "Result": TEXT, "Detail": PROSE}, rows),
    )


def config_text(record: AnalysisRecord) -> str:
    """A config that repeats this analysis, with every prior written out."""
    analysis = record.analysis
    keys = analysis.model_dump(mode="json", exclude_defaults=True, exclude={"recover", "calibrate"})
    keys |= {key: shown_path(keys[key]) for key in ("data", "predict") if key in keys}
    if analysis.simulate and "varying" in analysis.model_fields_set:
        keys["varying"] = list(analysis.varying)  # an empty list is not the simulator's default
    # A simulation draws from its priors, and its defaults follow the data that it makes.
    # Under `by`, each value has default priors of its own, which one config cannot list.
    if record.verification.get("priors") and not (analysis.simulate or analysis.by):
        keys["priors"] = record.verification["priors"]
    config = {"analyses": {record.name: keys | {"seed": analysis.seed}}}
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True, width=100)


def run_table(record: AnalysisRecord) -> Table:
    verification = record.verification
    source = verification["input"] or {}

    def pairs(key: str, joint: str = " ") -> str:
        return ", ".join(f"{k}{joint}{v}" for k, v in (verification.get(key) or {}).items() if v)

    rows = [
        ["Input", source.get("file") or " ".join(source)],
        ["SHA-256", source.get("sha256", "")],
        ["Seed", str(verification["seed"])],
        ["Priors", pairs("priors", " ~ ")],
        ["Sampler", pairs("sampler")],
        ["Versions", pairs("versions")],
    ]
    return Table(
        "Provenance", from_rows({"Item": TEXT, "Value": PROSE}, [row for row in rows if row[1]])
    )
