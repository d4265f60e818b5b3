"""The glue of each rule: read what earlier rules stored, call the library, write the outputs."""

import gc
import os

# Threaded BLAS sums in an order that depends on the cores, and so would the tables' last digits.
# This runs before any stage imports NumPy.
for _library in ("OMP", "OPENBLAS", "MKL", "GOTO", "NUMEXPR"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"
os.environ["VECLIB_MAXIMUM_THREADS"] = "1"

# On small data a job is mostly imports, whose objects the collector would search again and again.
gc.set_threshold(200_000)
