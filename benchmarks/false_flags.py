"""How often data simulated from the model itself raise a flag, and equal groups stand out.

    .venv/bin/python benchmarks/false_flags.py [--seeds 100]

Posteriors come from the analytic route, under the default priors. Families with latent effects cost
far more, and get a tenth of the seeds.
"""

import argparse

import numpy as np
import pandas as pd

from partialpool import engines
from partialpool.checks.criticism import criticise
from partialpool.checks.sensitivity import prior_sensitivity
from partialpool.compare.assessment import assess
from partialpool.decisions.columns import decide
from partialpool.engines.analytic.solution import solve
from partialpool.model.simulation import simulate
from partialpool.model.simulation_plan import SimulationPlan
from tests.support.fitting import model_of

LINES = {"mu": 1, "tau": 0.8, "sigma": 1}
WELL_SPECIFIED = [
    ("binomial", SimulationPlan((40,), 50, {"rate": 0.15, "concentration": 15})),
    ("poisson", SimulationPlan((30,), 4, {"rate": 2, "shape": 5})),
    ("normal", SimulationPlan((15,), 8, LINES | {"coef": 0.5})),
    ("regression", SimulationPlan((20,), 6, LINES)),
    ("logistic", SimulationPlan((20,), 80, {"mu": -1.5, "tau": 0.5})),
    ("binomial", SimulationPlan((8, 4), 40, {"mu": 1, "tau": 0.5, "concentration": 30})),
    ("poisson", SimulationPlan((8, 4), 10, {"mu": 1, "tau": 0.5, "shape": 10})),
]
EQUAL = [
    *(
        ("binomial", SimulationPlan((n,), 1000, {"rate": 0.1, "concentration": 1e12}))
        for n in (2, 20)
    ),
    *(("normal", SimulationPlan((n,), 10, LINES | {"tau": 0})) for n in (2, 20)),
]


def posterior(model: str, plan: SimulationPlan, seed: int) -> tuple:
    fixed = ["z"] * ("coef" in plan.truth)
    spec = model_of(model, 1 + len(plan.groups), model == "regression", fixed, correlated=False)
    engine = engines.build(simulate(spec, plan, seed), spec)
    solution = solve(engine, seed)
    nodes = solution.draws[: 2000 if engine.latent_count else 4000]
    return engine, engine.draw_state(nodes, np.random.default_rng(seed)), solution


def flags(model: str, plan: SimulationPlan, seed: int) -> dict[str, bool]:
    engine, state, solution = posterior(model, plan, seed)
    findings = [
        *criticise(engine, state, seed).sentences,
        *prior_sensitivity(engine, state, seed)[1],
    ]
    raised = {finding.topic for finding in findings if finding.flagged}
    found = {
        topic: topic in raised for topic in ("fit", "missing_slope", "exchangeability", "prior")
    }
    found["outlier"] = len(assess(engine, solution, seed).held_out.outliers) > 0
    return found | {"any": any(found.values())}


def stands_out(model: str, plan: SimulationPlan, seed: int) -> dict[str, bool]:
    groups = decide(*posterior(model, plan, seed), seed=seed).groups
    return {"any": bool((groups["stands_out"] != "").any())}


def tabulate(title: str, designs: list, trial, seeds: int) -> None:
    rows = {}
    for number, (model, plan) in enumerate(designs):
        count = max(1, seeds // 10) if model == "logistic" or len(plan.groups) == 2 else seeds
        # Each design has its own seeds, so that their results are independent.
        found = pd.DataFrame([trial(model, plan, number * 1_000_000 + s) for s in range(count)])
        rows[f"{model} {' × '.join(map(str, plan.groups))}"] = {"data sets": count, **found.sum()}
    table = pd.DataFrame(rows).T
    table.loc["all"] = total = table.sum()
    rate = total["any"] / total["data sets"]
    error = np.sqrt(rate * (1 - rate) / total["data sets"])
    print(f"{title}\n{table}\nrate {rate:.1%}, standard error {error:.1%}\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = parser.parse_args().seeds
    tabulate("Data sets from the model that raise a flag", WELL_SPECIFIED, flags, seeds)
    tabulate("Data sets of equal groups in which any stands out", EQUAL, stands_out, seeds)
