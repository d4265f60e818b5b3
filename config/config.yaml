# yaml-language-server: $schema=schema.json
#
# Five examples. Copy the one nearest to your problem; README.md, beside this file, has every key.
# Each analysis writes results/<its name>/.

seed: 1 # the same seed gives the same tables

analyses:
  # Successes out of trials: tumours among the control rats of 71 experiments.
  # Use this for rates by hospital, variant or player. With one yes/no row per subject, leave
  # out `trials`. To adjust for case mix, use `model: logistic` and list `covariates`.
  rat_tumours:
    model: binomial
    data: data/rat_tumours.csv # CSV, TSV, gzip, Excel or Parquet, from the working directory
    group: experiment
    successes: tumours
    trials: rats
    # The textbook's hyperprior, p(α, β) ∝ (α + β)^(-5/2). For your own data leave `priors` out:
    # the defaults are proper and scale themselves to the data.
    priors:
      rate: beta(1, 1)
      concentration: power(-1.5)

  # One estimate and its standard error per group: the effect of coaching in eight schools.
  # This is a random-effects meta-analysis. Leave out `se` for raw measurements, or give a
  # `measure` to have the effects computed from two arms.
  eight_schools:
    model: normal
    data: data/eight_schools.csv
    group: school
    outcome: effect
    se: se
    priors:
      mu: flat # the mean effect
      tau: flat # the sd of true effects between schools; flat needs at least three groups

  # A line per group, from only five points each. The data are simulated, so the report can set
  # estimates against the truth, and `snakemake recover` can repeat the experiment.
  # For a file, replace `simulate` with `data`, `group`, `outcome` and `varying: [x]`.
  simulated_lines:
    model: regression
    simulate:
      groups: 75
      size: 5
      truth: # a value left out is drawn from its prior
        mu[intercept]: 1
        mu[x]: -0.5
        tau[intercept]: 1
        tau[x]: 0.7
        sigma: 1
    correlated: false # intercepts and slopes are independent; the default estimates a correlation
    center: false # intercepts hold at x = 0; the default is the mean of x
    priors: # a key without brackets covers all its terms
      mu: normal(0, 3)
      tau: uniform(0, 10)
      sigma: uniform(0, 10)

  # Three levels: patients in centres in regions. A centre borrows most from its own region.
  # With a file, the same `group`, `successes` and `trials` name its columns.
  clinical_trial:
    model: binomial
    group: [region, centre] # the outer level first
    successes: survived
    trials: patients
    simulate:
      groups: [8, 6] # 8 regions of 6 centres
      size: 40
      truth:
        mu: 1 # log odds of survival in a typical region: 73%
        tau: 0.5 # sd of the regions' log odds
        concentration: 30 # the higher, the more alike the centres of a region
    recover: {replicates: 50} # a replicate of this model costs about ten of a regression
    better: higher # without this, nothing is called best or worst
    threshold: 0.7 # adds each centre's probability of a survival rate above 70%

  # A formula, as in lme4: a trial in which the drug's effect on survival varies by centre, with
  # centres in regions. For a file with these columns, replace `simulate` with `data`.
  drug_by_centre:
    formula: cbind(survived, died) ~ arm + (1 | region) + (arm | region:centre)
    family: binomial
    group: centre # the factor that the report leads with
    focus: arm # the predictor whose effect is the question
    simulate:
      groups: {region: 6, centre: 4} # 6 regions of 4 centres
      columns: {arm: [control, drug]} # a row for each arm of each centre
      trials: 60
      truth: # on the scale of log odds
        coef[intercept]: 0.5
        coef[arm=drug]: 0.6
        tau: 0.5 # the sd of the regions, of the centres, and of the drug's effect
        rho: 0
    sampler: {draws: 1000} # for each chain; these mix well enough for fewer than the default
    recover: {replicates: 10, sizes: [2]}
    better: higher
