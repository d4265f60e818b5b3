"""partialpool against its peers, and against its own targets. See docs/performance.md."""

import partialpool.workflow  # noqa: F401  (one BLAS thread, as in the workflow, for every side)

CORES = 2
CHAINS = 4
