"""Studies of how far a verdict can be trusted: see docs/verification.md."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
