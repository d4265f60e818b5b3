"""How often the checks flag a formula that suits its data, and how often they find a missing slope.

    python -m benchmarks.formula_flags [--seeds 50]

Posteriors come from the analytic route, under the default priors. Families with latent effects cost
far more, and get a tenth of the seeds.
"""

import argparse
import sys

import numpy as np
import pandas as pd

from partialpool.checks.criticism import criticise
from partialpool.checks.results import MISSING_SLOPE
from partialpool.checks.sensitivity import prior_sensitivity
from tests.support.misfits import outcomes, posterior, pupils

TOPICS = ("fit", MISSING_SLOPE, "exchangeability", "prior")
# The formula's bars, and what they add to the linear predictor.
ONE = "(1 | school)", "0.6 * school_u"
THREE = "(1 | school/room) + (1 | rater)", "0.6 * school_u + 0.4 * room_u + 0.4 * rater_u"
SLOPED = "(x | school) + (1 | rater)", "0.6 * school_u + 0.4 * x * school_slope + 0.4 * rater_u"
LATENT = ("binomial", "poisson", "negative_binomial", "gamma", "ordinal")
SUITED = [("gaussian", ONE), ("gaussian", THREE), ("lognormal", SLOPED)]
SUITED += [(family, design) for family in LATENT for design in (ONE, THREE)]


def flags(family: str, design: tuple[str, str], seed: int) -> dict[str, bool]:
    rng = np.random.default_rng(seed)
    table = pupils(rng)
    table["y"] = outcomes(family, table.eval(f"0.5 * x + {design[1]}"), rng)
    fit = posterior(table, seed, formula=f"y ~ x + arm + {design[0]}", family=family)
    findings = [*criticise(*fit, seed).sentences, *prior_sensitivity(*fit, seed)[1]]
    raised = {finding.topic for finding in findings if finding.flagged}
    return {topic: topic in raised for topic in TOPICS} | {"any": bool(raised)}


def tabulate(designs: dict[str, tuple], seeds: int) -> pd.DataFrame:
    rows = {}
    for number, (name, (family, design)) in enumerate(designs.items()):
        count = max(1, seeds // 10) if family in LATENT else seeds
        found = pd.DataFrame([flags(family, design, number * 1_000_000 + s) for s in range(count)])
        rows[name] = {"data sets": count, **found.sum().to_dict()}
        print(name, rows[name], file=sys.stderr, flush=True)
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    seeds = parser.parse_args().seeds
    sloped = {
        f"sd of slopes {sd}": ("gaussian", (ONE[0], f"{ONE[1]} + {sd} * x * school_slope"))
        for sd in (0.25, 0.5)
    }
    print(tabulate(sloped, seeds).to_string(), flush=True)
    suited = tabulate({f"{family} {bars[0]}": (family, bars) for family, bars in SUITED}, seeds)
    suited.loc["all"] = suited.sum()
    print(suited.to_string())
