"""The largest input that one analysis takes."""

MAX_ROWS = 20_000_000
MAX_GROUPS = 200_000
MAX_COVARIATES = 100  # columns of the design: a categorical covariate counts its levels less one
MAX_CELLS = 200_000_000  # rows times columns of the design
MAX_BY_VALUES = 10_000
MAX_LINE = 1 << 20  # bytes in one line of text, or in one cell
MAX_ITERATIONS = 1_000_000  # of one chain, for draws and for warm-up
MAX_CHAINS = 100
MAX_REPLICATES = 100_000
