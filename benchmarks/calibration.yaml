# One small analysis for each model, for simulation-based calibration:
#
#     snakemake calibrate --configfile benchmarks/calibration.yaml
#
# The bands hold at 99% across all quantities, models and routes of this file together.
# Truths are drawn from these priors. They are written out so that they keep the data ordinary,
# and differ so that many kinds of prior are tried.

seed: 1
calibrate:
  replicates: 1000

analyses:
  binomial:
    model: binomial
    simulate: {groups: 10, size: 20}
    priors: {rate: "beta(2, 4)", concentration: "lognormal(2.5, 1.2)"}

  nested_binomial:
    model: binomial
    simulate: {groups: [4, 3], size: 20}
    priors: {mu: "normal(0, 1)", tau: "normal(0, 0.7)", concentration: "gamma(3, 0.1)"}

  normal:
    model: normal
    simulate: {groups: 8, size: 4}
    covariates: [z]
    priors: {mu: "normal(0, 3)", tau: "cauchy(0, 1)", sigma: "exponential(1)", coef: "normal(0, 1)"}

  regression:
    model: regression
    simulate: {groups: 8, size: 5}
    center: false
    priors: {mu: "normal(0, 3)", tau: "student_t(4, 0, 1)", rho: "lkj(2)", sigma: "uniform(0.3, 3)"}

  poisson:
    model: poisson
    simulate: {groups: 8, size: 4}
    covariates: [z]
    priors: {rate: "gamma(3, 1)", shape: "pareto(1, 1)", coef: "normal(0, 0.5)"}

  nested_poisson:
    model: poisson
    simulate: {groups: [4, 3], size: 5}
    priors: {mu: "normal(0.5, 0.7)", tau: "normal(0, 0.5)", shape: "lognormal(2, 1)"}

  logistic:
    model: logistic
    simulate: {groups: 6, size: 10}
    covariates: [z]
    priors: {mu: "normal(0, 1)", tau: "exponential(1.5)", coef: "normal(0, 1)"}
