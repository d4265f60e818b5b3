"""The other tools that the benchmarks compare with.

nutpie has no build for Python 3.15, so `make peers` gives the Python ones an environment of their
own. The modules named pymc_* and bambi_* run there, and may not import partialpool.
"""

import warnings
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHAINS, CORES = 4, 2


# It compiles with numba here, which has its own.
warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")


def peers_python() -> str:
    if not (found := ROOT / ".venv/peers/bin/python").exists():
        raise SystemExit("PyMC and Bambi are not installed. Run `make peers`.")
    return str(found)
