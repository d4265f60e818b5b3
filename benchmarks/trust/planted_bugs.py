"""Bugs planted in each route, and the checks that catch them.

Usage: python -m benchmarks.trust.planted_bugs
"""

import sys

from tests.support.planted_bugs import BUGS, DESIGNS


def main() -> None:
    print("| Bug | Route | Model | Failed checks |\n|---|---|---|---|")
    missed = 0
    for name, route, design, run in BUGS:
        failed = [f"`{check.name}`" for check in run(DESIGNS[design]()).checks if not check.passed]
        missed += not failed
        print(f"| {name} | {route} | {design} | {', '.join(failed) or 'MISSED'} |", flush=True)
    sys.exit(missed > 0)


if __name__ == "__main__":
    main()
