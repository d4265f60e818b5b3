"""Whether Stan's chains mixed, and whether they agree with the analytic solution."""

from collections.abc import Iterator

import numpy as np

from partialpool.arrays import evenly_spaced
from partialpool.engines.protocol import AnyEngine
from partialpool.figures import marks
from partialpool.figures.hyperparameters import free_parameters
from partialpool.figures.parameters import Parameters
from partialpool.figures.sheet import Chart, Name, Sheet
from partialpool.figures.style import (
    FLAGGED,
    GREY,
    GUIDE,
    INK,
    POOLED,
    SERIES,
    VERMILION,
    crowded,
    restyled,
)
from partialpool.results import Sample, Verdict

_MOST_TRACES, _TRACE_POINTS, _RANK_BINS = 3, 250, 20
_FARTHEST = 12.0  # standard errors; anything beyond is drawn there
_SETS = {
    "hyperparameters": "Population parameters",
    "sampled_groups": "Groups drawn by Stan",
    "all_groups": "Means of all groups",
}


def traces(engine: AnyEngine, sample: Sample, parameters: Parameters) -> Iterator[Chart]:
    every = free_parameters(engine)
    ess = sample.diagnostics.set_index("parameter")["ess_bulk"].fillna(0)
    names = sorted(sorted(every, key=ess.__getitem__)[:_MOST_TRACES], key=every.index)
    sheet = Sheet(2 * len(names), 2, 1.05)
    diverging = np.flatnonzero(sample.statistics.get("diverging", np.zeros(1)))
    for name, trace, rank in zip(names, sheet.axes[::2], sheet.axes[1::2], strict=True):
        flat = parameters[name].scale.shown(sample.state[name])
        draws = flat.reshape(sample.chains, -1)
        bins = (flat.argsort().argsort() * _RANK_BINS // len(flat)).reshape(draws.shape)
        kept, edges = (
            evenly_spaced(draws.shape[1], _TRACE_POINTS),
            np.linspace(0, 100, _RANK_BINS + 1),
        )
        for chain, colour in zip(range(sample.chains), SERIES * sample.chains, strict=False):
            trace.plot(kept + 1, draws[chain, kept], color=colour, lw=0.5, alpha=0.8)
            share = np.bincount(bins[chain], minlength=_RANK_BINS) * _RANK_BINS / draws.shape[1]
            label = f"Chain {chain + 1}" if sample.chains <= len(SERIES) else ""
            rank.stairs(share, edges, baseline=None, color=colour, label=label)
        if len(diverging):
            at = diverging[evenly_spaced(len(diverging), 300)]
            trace.plot(
                at % draws.shape[1] + 1,
                flat[at],
                label="Divergence",
                **restyled(FLAGGED, color=INK, ms=4),
            )
        if flat.min() > 0 and flat.max() > 30 * np.median(flat):
            trace.set_yscale("log")
        rank.axhline(1, **GUIDE)
        title = parameters[name].axis_label
        trace.set(title=title, xlabel="Draw", ylabel="Value", xlim=(0, draws.shape[1]))
        rank.set(title=name, xlabel="Rank among all chains (%)", ylabel="Frequency", xlim=(0, 100))
        rank.set_ylim(0, max(2.0, rank.get_ylim()[1]))
    caption = (
        "Chains that have mixed overlap with no drift (the traces, thinned), and each holds an "
        "equal share of every rank (the steps, where 1 is equal)."
    )
    if len(names) < len(every):
        caption += f" Shown are the {len(names)} of {len(every)} parameters that mixed most slowly."
    yield Chart("chains", "computation", "Trace and rank plots", caption, sheet)


def agreement(verdict: Verdict) -> Iterator[Chart]:
    checks = [check for check in verdict.checks if check.kind == "agreement"]
    if not checks:
        return
    sheet = marks.row_sheet([Name(_SETS.get(c.name, c.name)) for c in checks], pitch=0.5)
    axes, comparisons = sheet.axes[0], verdict.comparisons
    for row, check in enumerate(checks):
        z = comparisons["z"][comparisons["check"] == check.name].to_numpy()
        heights = row + 0.6 * (np.arange(len(z)) * 0.618034 % 1 - 0.5)
        out, z = np.abs(z) > check.limit, z.clip(-_FARTHEST, _FARTHEST)
        axes.plot(z[~out], heights[~out], **crowded(POOLED | {"ms": 3, "alpha": 0.7}, len(z)))
        if out.any():
            axes.plot(
                z[out], heights[out], label="Disagreement", **crowded(FLAGGED, int(out.sum()))
            )
        sides = np.array([-check.limit, check.limit])
        marks.segments(axes, sides, row - 0.4, sides, row + 0.4, color=VERMILION, label="Limit")
    axes.axvline(0, color=GREY, lw=0.7)
    axes.set_xlabel("Stan less analytic, in Monte Carlo standard errors")
    caption = (
        f"Each of the {len(comparisons):,} points compares a mean, sd or quantile between the two "
        "routes. Chance alone scatters them by about 1."
    )
    yield Chart("agreement", "computation", "Stan against the analytic solution", caption, sheet)
