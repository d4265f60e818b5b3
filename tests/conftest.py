import os
from functools import cache
from pathlib import Path

import pytest

from partialpool.sampler.toolchain.programs import compile_program

# Tests run on every core already, so BLAS threads would only compete with them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def executable():
    """Compile a program of stan/ by name, such as "binomial" or "joint/binomial"."""
    return cache(lambda name: compile_program(ROOT / "stan" / f"{name}.stan"))
