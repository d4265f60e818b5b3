"""The benchmarks' runs as the tables and the plot of docs/performance.md."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.speed.efficiency import SIDES, medians

OURS, *PEERS = SIDES
_MANY_ROWS = 1000
_SHORTEST_STEP = 0.2  # seconds; the logs give one decimal, so a shorter step's growth is unknown
_MARKS = {OURS: ("o", "#0072B2"), PEERS[0]: ("s", "#D55E00"), PEERS[1]: ("^", "#666666")}


def _markdown(rows: list[dict[str, str]]) -> str:
    names = list(max(rows, key=len))
    lines = [names, ["---"] * len(names), *([row.get(n, "") for n in names] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _figure(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def _rate(row: pd.Series) -> str:
    if not row["rate"] > 0:
        return f"over {row['limit']:.0f} s"
    return _figure(row["rate"]) + ("" if row["agrees"] else " †")


def _efficiency(table: pd.DataFrame) -> Iterator[str]:
    for held_out, cases in table.groupby("held_out"):
        rows, leads = [], []
        for name, case in cases.groupby("case", sort=False):
            by_side = case.set_index("side")
            own, peers = by_side.loc[OURS], by_side.drop(OURS).dropna(subset="rate")
            best = peers.loc[peers["rate"].idxmax()] if len(peers) else None
            lead = np.nan if best is None else own["rate"] / best["rate"]
            if own["rows"] >= _MANY_ROWS and best is not None:
                leads.append(lead)
            rows.append(
                {"Case": str(name), "Groups": f"{own['groups']:,}", "Rows": f"{own['rows']:,}"}
                | {str(side): _rate(row) for side, row in by_side.iterrows()}
                | {
                    "Lead": "" if best is None else f"{_figure(lead)}×",
                    "MB, ours and best peer's": f"{_figure(own['megabytes'])}"
                    + ("" if best is None else f" / {_figure(best['megabytes'])}"),
                }
            )
        yield f"### {'Held out' if held_out else 'Tuning'} cases\n\n{_markdown(rows)}"
        if leads:
            yield (
                f"Over the {len(leads)} cases with {_MANY_ROWS:,} rows or more that a peer "
                f"finished, the smallest lead is {np.min(leads):.1f}× "
                f"and the geometric mean {np.exp(np.log(leads).mean()):.1f}×."
            )


def _plot(table: pd.DataFrame, path: Path) -> None:
    order = table.drop_duplicates("case").sort_values(["held_out", "groups"], kind="stable")
    place = pd.Series(np.arange(len(order)) + order["held_out"].to_numpy(), order["case"])
    figure = Figure(figsize=(8, 2 + 0.27 * len(order)), layout="constrained")
    axes = figure.subplots()
    for side, rows in table.groupby("side", sort=False):
        marker, colour = _MARKS[str(side)]
        axes.plot(rows["rate"], place[rows["case"]], marker, color=colour, label=side)
    if order["held_out"].any():
        gap = (~order["held_out"]).sum()
        axes.text(
            0.01, gap, "held out", style="italic", va="center", transform=axes.get_yaxis_transform()
        )
    axes.set(xscale="log", xlabel="Effective draws per second (no mark: past the time limit)")
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.set_yticks(place, place.index)
    axes.invert_yaxis()
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(SIDES), frameon=False)
    figure.savefig(path, dpi=110)


def _analytic(runs: pd.DataFrame) -> str:
    return _markdown(
        [
            {"Case": str(name), "Hyperparameters": f"{count:.0f}", "Time": f"{_figure(seconds)} s"}
            for name, count, seconds in runs.groupby("case", sort=False).median().itertuples()
        ]
    )


def _commands(runs: pd.DataFrame) -> str:
    def cell(side: pd.DataFrame) -> str:
        if side["seconds"].isna().any():
            return f"over {side['limit'].max():.0f} s"
        seconds, ess, megabytes = side[["seconds", "ess", "megabytes"]].median()
        drawn = f"ESS {_figure(ess)}, " if ess > 0 else ""
        return f"{seconds:.1f} s, {drawn}{_figure(megabytes)} MB"

    return _markdown(
        [
            {"Case": str(name)} | {str(s): cell(r) for s, r in case.groupby("side", sort=False)}
            for name, case in runs.groupby("case", sort=False)
        ]
    )


def _workflow(runs: pd.DataFrame) -> str:
    rows = []
    for name, case in runs.groupby("case", sort=False):
        seconds = case.pivot(index="step", columns="scale", values="seconds")
        growth = (seconds[10] / seconds[1].clip(_SHORTEST_STEP)).drop("whole")
        rows.append(
            {
                "Case": str(name),
                "Time": f"{seconds[10]['whole']:.0f} s",
                "Memory": f"{_figure(case['megabytes'].max())} MB",
                "At a tenth of the size": f"{seconds[1]['whole']:.0f} s",
                "Step that grows most": f"`{growth.idxmax()}`, {growth.max():.1f}×",
            }
        )
    return _markdown(rows)


def _reading(runs: pd.DataFrame) -> str:
    rows = []
    for name, case in runs.groupby("case", sort=False):
        small, large = case.groupby("scale")["seconds"].median()
        rows.append(
            {
                "Format": str(name),
                "Rows": f"{case['rows'].max():,}",
                "Time": f"{large:.2f} s",
                "Growth from a tenth of them": f"{large / small:.1f}×",
            }
        )
    return _markdown(rows)


_TABLES = {"analytic": _analytic, "commands": _commands, "workflow": _workflow, "reading": _reading}


def present(folder: Path) -> str:
    """Write tables.md and performance.png for the parts that `folder` holds. Returns the first."""
    parts = []
    if (path := folder / "efficiency.csv").exists():
        table = medians(pd.read_csv(path))
        parts.extend(_efficiency(table))
        _plot(table, folder / "performance.png")
    for name, render in _TABLES.items():
        if (path := folder / f"{name}.csv").exists():
            parts.append(f"### {name.capitalize()}\n\n{render(pd.read_csv(path))}")
    text = "\n\n".join(parts)
    (folder / "tables.md").write_text(f"{text}\n")
    return text
