"""Run `stanc --warn-pedantic` on every program, and fail on any warning but three kinds."""

import re
import subprocess
import sys
from pathlib import Path

from partialpool.sampler.toolchain.cmdstan import provide_cmdstan

BY_DESIGN = (
    # The pieces of the warp, and the switch to Stirling's series, join smoothly.
    r"A control flow statement (inside function \w+ )?depends on",
    # Priors arrive as data, where stanc cannot see them.
    r"The parameter \w+ has no priors",
    # The textbook program of formulas has a line for each family, and runs one of them.
    r"The parameter (y|counts) is on the left-hand side of more than one",
)

command = [provide_cmdstan().stanc, "--warn-pedantic", "--include-paths=stan", "--o=/dev/null"]
programs = sorted(Path("stan").rglob("*.stan"))
faults = []
for program in programs:
    done = subprocess.run([*command, program], capture_output=True, text=True)
    if done.returncode:
        faults.append(done.stderr)
        continue
    for warning in re.split(r"^(?=Warning)", done.stderr, flags=re.MULTILINE):
        if warning.strip() and not re.search("|".join(BY_DESIGN), " ".join(warning.split())):
            faults.append(f"{program}: {warning}")
if faults:
    sys.exit("".join(faults))
print(f"stanc --warn-pedantic: {len(programs)} programs, no unexpected warning")
