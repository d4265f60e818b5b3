# The reference experiment: a line for each of 75 groups, from five points each.
#
#     snakemake recover --configfile benchmarks/recovery.yaml

seed: 1

analyses:
  fixed_truth:
    model: regression
    simulate:
      groups: 75
      size: 5
      truth: {"mu[intercept]": 1, "mu[x]": -0.5, "tau[intercept]": 1, "tau[x]": 0.7, sigma: 1}
    correlated: false
    center: false
    priors: {mu: "normal(0, 3)", tau: "uniform(0, 10)", sigma: "uniform(0, 10)"}
    recover: {replicates: 200, sizes: [5], spreads: [0.1, 1, 4]}

  # Each replicate draws its hyperparameters from the priors, so coverage must be exactly 95%.
  truth_from_priors:
    model: regression
    simulate: {groups: 75, size: 5}
    correlated: false
    center: false
    priors: {mu: "normal(0, 3)", tau: "uniform(0, 10)", sigma: "uniform(0, 10)"}
    recover: {replicates: 400, sizes: [5], spreads: [1]}
