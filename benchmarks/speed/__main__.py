"""Usage, after `make peers` and on a quiet machine: python -m benchmarks.speed

Every run goes to results/benchmarks/PART.csv, and the tables and the plot go beside them.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.speed import analytic, commands, efficiency, growth, presentation, use_two_cores
from benchmarks.speed.cases import CASES

PARTS = {
    "efficiency": (efficiency.measure, CASES),
    "analytic": (analytic.measure, analytic.SOLVED),
    "commands": (commands.measure, commands.FORMULAS),
    "workflow": (growth.workflow, growth.WORKFLOWS),
    "reading": (growth.reading, growth.FORMATS),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="*", default=list(PARTS), choices=PARTS)
    parser.add_argument("--cases", nargs="+", default=[""], help="parts of the names to run")
    parser.add_argument("--sides", nargs="+", default=efficiency.SIDES, choices=efficiency.SIDES)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--limit", type=float, default=30, help="seconds for one run of a peer")
    parser.add_argument("--output", type=Path, default=Path("results/benchmarks"))
    options = parser.parse_args()
    options.sides = list(options.sides)
    use_two_cores()
    options.output.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        measure, names = PARTS[part]
        rows = []
        for name in (name for name in names if any(piece in name for piece in options.cases)):
            print(f"{part}: {name}", flush=True)
            with TemporaryDirectory() as folder:
                rows.extend(measure(name, Path(folder), options))
            pd.DataFrame(rows).to_csv(options.output / f"{part}.csv", index=False)
    print(presentation.present(options.output))


if __name__ == "__main__":
    main()
