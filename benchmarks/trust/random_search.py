"""Random analyses, all computed correctly, so that every failed verdict is a false alarm.

Usage: python -m benchmarks.trust.random_search [--count 500] [--first 0] [--wild] [--many]

Ordinary analyses have default priors. `--wild` adds extreme designs and random priors from the
whole grammar. There a refusal or a failed verdict may be right, so it looks for crashes, hangs,
and passes whose tables are impossible. `--many` has 200 to 5,000 groups, not 2 to 300.
"""

import argparse
import sys
from collections import Counter
from functools import partial

from benchmarks.trust.cores import on_cores
from tests.support.random_search import examine


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--wild", action="store_true")
    parser.add_argument("--many", action="store_true")
    parser.add_argument("--cores", type=int, default=2)
    asked = parser.parse_args()
    seeds, tally = range(asked.first, asked.first + asked.count), Counter[str]()
    results = on_cores(partial(examine, wild=asked.wild, many=asked.many), seeds, asked.cores)
    for seed, (outcome, words) in zip(seeds, results, strict=True):
        tally[outcome] += 1
        print(f"{seed} {outcome}: {words}", flush=True)
    print(dict(tally))
    sys.exit(tally["crashed"] + tally["impossible"] > 0)


if __name__ == "__main__":
    main()
