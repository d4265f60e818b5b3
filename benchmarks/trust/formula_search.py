"""Random formulas on unbalanced designs, under default settings.

Usage: python -m benchmarks.trust.formula_search [--count 100] [--first 0] [--latent] [--cores 2]

Without `--latent` the families are gaussian and lognormal, and with it all the others. A design
that is refused, since it cannot identify a term, counts as neither verified nor failed.
"""

import argparse
import sys
import traceback
from collections import Counter
from functools import partial

from benchmarks.trust.cores import on_cores
from partialpool.errors import UserError
from tests.support.fitting import fit
from tests.support.formulas import formula_engine
from tests.support.random_formulas import FAMILIES, random_formula


def examine(number: int, latent: bool) -> tuple[str, str]:
    table, keys = random_formula(number, FAMILIES) if latent else random_formula(number)
    levels = [table[name].nunique() for name in "abc" if name in table]
    case = f"{keys['family']} {keys['formula']}, {len(table)} rows, levels {levels}."
    try:
        verdict = fit(formula_engine(table, **keys)).verdict
    except UserError as error:
        return "refused", f"{case} {error}"
    except Exception:
        return "crashed", f"{case} {traceback.format_exc(limit=-3)}"
    outcome = "verified" if verdict.passed else "failed"
    return outcome, " ".join([case, *verdict.reasons, *verdict.notes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--latent", action="store_true")
    parser.add_argument("--cores", type=int, default=2)
    asked = parser.parse_args()
    numbers, tally = range(asked.first, asked.first + asked.count), Counter[str]()
    results = on_cores(partial(examine, latent=asked.latent), numbers, asked.cores)
    for number, (outcome, words) in zip(numbers, results, strict=True):
        tally[outcome] += 1
        print(f"{number} {outcome}: {words}", flush=True)
    print(dict(tally))
    sys.exit(tally["crashed"] > 0)


if __name__ == "__main__":
    main()
