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
MAX_FACTORS = 10  # of a formula
MAX_VARYING = 8  # terms that vary by one factor, counting each category
MAX_EFFECTS = 100_000  # of a formula: levels times varying terms, over all factors
MAX_CROSSED = 2_000  # effects outside the largest set of nested factors
MAX_CROSSED_LATENT = 1_000  # the same for families other than gaussian and lognormal
MAX_CROSSED_CELLS = 50_000_000  # those effects and the coefficients, times the nested effects
MAX_CROSSED_ROWS = 100_000_000  # in those families, the crossed effects times the rows
MAX_CATEGORIES = 20  # of an ordinal outcome
