"""The largest input that one analysis takes."""

MAX_ROWS = 20_000_000
MAX_GROUPS = 200_000
MAX_COVARIATES = 100  # columns of the design: a categorical covariate counts its levels less one
MAX_CELLS = 200_000_000  # rows times columns of the design
MAX_BY_VALUES = 10_000
