"""Data that trouble samplers and integrators, on default settings.

Usage: python -m benchmarks.trust.hard_data [--match REGEX] [--seed 1] [--cores 2]
"""

import argparse
import re
import sys
from functools import partial

from benchmarks.trust.cores import on_cores
from tests.support.hard_data import CASES, outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cores", type=int, default=2)
    asked = parser.parse_args()
    names = [name for name in CASES if re.search(asked.match, name)]
    failures = 0
    outcomes = on_cores(partial(outcome, seed=asked.seed), names, asked.cores)
    for name, found in zip(names, outcomes, strict=True):
        failures += found.startswith("FAILED")
        print(f"{name}: {found}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
