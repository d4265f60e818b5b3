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

  # Formulas: three of measurements, and one of each other likelihood.

  nested:
    formula: y ~ x + (1 | school/class)
    simulate: {groups: {school: 4, class: 2}, size: 3}
    priors: {coef: "normal(0, 2)", tau: "student_t(4, 0, 1)", sigma: "lognormal(0, 0.5)"}

  crossed:
    formula: y ~ arm + (1 | subject) + (1 | item)
    simulate: {groups: {subject: 6, item: 4}, size: 1, columns: {arm: [control, treated]}}

  three_terms: # the default priors, which hold on the centred columns
    formula: y ~ time + z + (time + z | subject)
    simulate: {groups: 6, columns: {time: [0, 1, 2, 3, 4, 5]}}

  lognormal_formula:
    formula: log(y) ~ x + (x | site)
    simulate: {groups: 6, size: 4}
    priors: {coef: "normal(0, 1)", tau: "normal(0, 0.5)", rho: "lkj(2)", sigma: "uniform(0.2, 1)"}

  binomial_formula:
    formula: cbind(lived, died) ~ arm + (1 | region/centre)
    family: binomial
    simulate: {groups: {region: 3, centre: 2}, trials: 10, columns: {arm: [control, treated]}}
    priors: {coef: "normal(0, 1)", tau: "normal(0, 0.7)"}

  beta_binomial_formula:
    formula: cbind(lived, died) ~ x + (1 | centre)
    family: binomial
    dispersion: true
    simulate: {groups: 5, size: 4, trials: 12}
    priors: {coef: "normal(0, 1)", tau: "normal(0, 0.7)", dispersion: "lognormal(2, 0.7)"}

  poisson_formula:
    formula: falls ~ offset(log(days)) + (1 | ward) + (1 | month)
    family: poisson
    simulate: {groups: {ward: 5, month: 3}, size: 1, columns: {days: [2, 5]}}
    priors: {coef: "normal(0, 0.7)", tau: "exponential(2)"}

  negative_binomial_formula:
    formula: visits ~ x + (1 | clinic)
    family: negative_binomial
    simulate: {groups: 5, size: 4}
    priors: {coef: "normal(0.5, 0.5)", tau: "normal(0, 0.7)", dispersion: "lognormal(1, 0.7)"}

  gamma_formula:
    formula: stay ~ x + (1 | ward)
    family: gamma
    simulate: {groups: 5, size: 4}
    priors: {coef: "centred normal(0, 1)", tau: "normal(0, 0.7)", shape: "gamma(4, 1)"}

  ordinal_formula: # the default priors of the cut points and the coefficient
    formula: rating ~ age + (1 | judge)
    family: ordinal
    categories: [poor, fair, good, fine]
    simulate: {groups: 5, size: 5, columns: {age: {mean: 5, sd: 2}}}
    priors: {tau: "normal(0, 1)"}
