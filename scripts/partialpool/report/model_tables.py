"""The tables about the model as a whole: its parameters, its checks, and other ways to pool."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from partialpool.checks.results import Findings
from partialpool.checks.trends import GROUP_SIZE
from partialpool.compare.results import Classical
from partialpool.figures.quantities import Quantity
from partialpool.figures.scales import (
    MISSING,
    PLAIN,
    amount,
    decimals_for,
    median_of,
    number,
    p_value,
    summary_of,
    two_digits,
)
from partialpool.figures.view import FitView
from partialpool.figures.words import METHOD_NAMES, capital
from partialpool.report.table import PROSE, TEXT, Table, from_rows


def _flag(flagged: Any) -> str:
    return "flagged" if flagged else ""


def population(view: FitView) -> Table:
    truth = view.data.truth.population if view.data.truth else {}
    diagnostics, rows = view.sample.diagnostics.set_index("parameter"), []
    for name in view.answer.population["parameter"]:
        row, chains = view.population_row(name), ["", ""]
        if name in diagnostics.index:
            chains = [f"{diagnostics['r_hat'][name]:.3f}", f"{diagnostics['ess_bulk'][name]:,.0f}"]
        parameter, found = view.parameters[name], median_of(row)
        scale, decimals = parameter.scale, parameter.scale.decimals(found)
        true = scale.text(truth[name], decimals) if name in truth else ""
        held = PLAIN.estimate(found) if scale.held_as else ""
        estimate = [scale.text(found.middle, decimals), scale.span(found)]
        rows.append([name, capital(parameter.words), *estimate, true, held, *chains])
    headings = {"Meaning": PROSE} | dict.fromkeys(
        ("Median", "95% interval", "True value", "On the model's scale", "R-hat", "Bulk ESS"), ""
    )
    notes = ["population.csv has them on the model's scale. R-hat and ESS are of Stan's chains."]
    return Table(
        "The population's parameters",
        from_rows({"Parameter": TEXT} | headings, rows),
        notes,
        len(rows) > 20,
    )


def _method_row(view: FitView, quantity: Quantity, method: str) -> list[str]:
    units, scale = view.groups.units, quantity.scale.of_spreads
    found = summary_of(view.method_rows(quantity, method)).at(units)
    known = np.isfinite(found.middle + found.low + found.high)
    if not known.any():
        return [METHOD_NAMES[method], "0", *[MISSING] * 2, *[MISSING * bool(view.data.truth)] * 2]
    middle, low, high = found.at(known)
    pooled = view.pooled(quantity).at(units)
    decimals = 1 + decimals_for(scale.factor * float(np.median(pooled.high - pooled.low)))
    row = [
        METHOD_NAMES[method],
        f"{known.sum():,}",
        scale.bare(middle.std(), decimals),
        scale.bare(np.median(high - low), decimals),
    ]
    if view.data.truth is None:
        return [*row, "", ""]
    true = view.data.truth.groups[quantity.term.name][units][known]
    error = np.sqrt(np.mean((middle - true) ** 2))
    return [
        *row,
        scale.bare(error, decimals),
        f"{np.mean((low <= true) & (true <= high)):.0%}",
    ]


def methods(view: FitView) -> Iterator[Table]:
    for quantity in view.quantities:
        distances = (
            "sd of the estimates",
            "Median interval width",
            "Error from the truth, as RMSE",
        )
        measures = (
            capital(f"{view.groups.noun.many} estimated"),
            *map(quantity.scale.of_spreads.headed, distances),
            "Intervals that hold the truth",
        )
        rows = [_method_row(view, quantity, method) for method in METHOD_NAMES]
        columns = from_rows({"Method": TEXT} | dict.fromkeys(measures, ""), rows)
        yield Table(f"The {quantity.name}, by method", columns)


def classical(test: Classical) -> Table:
    writers: dict[str, Any] = {
        "sum_squares": _four,
        "df": amount,
        "mean_square": _four,
        "statistic": _four,
        "p_value": p_value,
    }
    rows = [
        [
            capital(row["source"]),
            *("" if np.isnan(row[name]) else write(row[name]) for name, write in writers.items()),
        ]
        for _, row in test.table.iterrows()
    ]
    headings = {"Source": TEXT} | dict.fromkeys(
        ("Sum of squares", "df", "Mean square", "Statistic", "p"), ""
    )
    return Table(capital(test.name), from_rows(headings, rows), test.notes)


def _four(value: float) -> str:
    return number(value, decimals_for(0.03 * abs(value)))


def predictive_checks(view: FitView, findings: Findings) -> Table:
    noun = view.groups.noun
    rows = [
        [
            capital(row["description"].format(group=noun.one, groups=noun.many)),
            number(row["observed"]),
            f"{number(row['q2.5'])} to {number(row['q97.5'])}",
            p_value(row["p_value"]),
            _flag(row["flagged"]),
        ]
        for _, row in findings.checks.iterrows()
    ]
    headings = {"Feature": PROSE, "The data": "", "95% of simulations": "", "p": "", "Result": TEXT}
    return Table("Predictive checks", from_rows(headings, rows))


def trends(view: FitView, findings: Findings) -> Table:
    rows = []
    for panel in view.panels:
        noun = panel.groups.noun
        traits = {name: view.titled(name) for name in view.data.traits}
        traits.setdefault(GROUP_SIZE, capital(f"{noun.one} size"))
        for _, row in panel.own(findings.trends).iterrows():
            quantity = panel.quantity(row["parameter"])
            short = quantity.short if quantity else row["parameter"]
            rows.append(
                [
                    traits.get(row["against"], capital(row["against"])),
                    short + f" of the {noun.many}" * (len(view.panels) > 1),
                    number(row["correlation"], 2),
                    p_value(row["p_value"]),
                    _flag(row["flagged"]),
                ]
            )
    headings = {"Against": TEXT, "Quantity": TEXT, "Correlation": "", "p": "", "Result": TEXT}
    return Table("Trends", from_rows(headings, rows))


def held_out(view: FitView) -> Table:
    assert view.fit.pooling
    found = view.fit.pooling.held_out
    worst = found.groups.dropna(subset="p_value").sort_values("p_value", kind="stable").head(10)
    rows = [
        [
            view.labels[row["unit"]],
            "high" if row["p_below"] > 0.5 else "low",
            p_value(row["p_value"], 1e-6),
            number(row["log_score"], 1),
            number(row["log_score_complete"], 1),
            "outlying" * bool(row["outlying"]),
        ]
        for _, row in worst.iterrows()
    ]
    headings = {
        "Side": TEXT,
        "Two-sided p": "",
        "Log score": "",
        "Under complete pooling": "",
        "Result": TEXT,
    }
    note = f"Outlying means p below {two_digits(found.threshold)}."
    return Table(
        f"The most surprising {view.groups.noun.many}",
        from_rows(headings, rows, [view.groups.heading]),
        [note],
    )
