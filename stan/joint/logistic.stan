// y[i] ~ binomial_logit(n[i], log_odds[j] + X[i] * coef), log_odds[j] ~ normal(mu, tau).
functions {
#include functions/priors.stanfunctions
}
data {
  int<lower=1> N;                       // rows
  int<lower=1> J;                       // groups
  int<lower=0> K;                       // covariates
  array[N] int<lower=1, upper=J> group;
  array[N] int<lower=0> y;              // successes
  array[N] int<lower=0> n;              // trials
  matrix[N, K] X;
  vector[N] expected_logit;             // from an outside risk model; 0 without one
  vector[1 + K] location_mean;          // the normal prior of mu and coef
  matrix[1 + K, 1 + K] location_precision;  // 0 where it is flat
  vector[4] tau_prior;                  // see positive_log_density
  real<lower=0> tau_lower, tau_upper;
  int<lower=0, upper=1> centred;        // same model; 1 samples better when groups have much data
}
parameters {
  real mu;
  vector[K] coef;
  real<lower=tau_lower, upper=tau_upper> tau;
  vector<offset=(centred ? 0 : mu), multiplier=(centred ? 1 : tau)>[J] log_odds;
}
model {
  target += -0.5 * quad_form(location_precision, append_row(mu, coef) - location_mean);
  target += positive_log_density(tau, tau_prior);
  log_odds ~ normal(mu, tau);
  y ~ binomial_logit(n, log_odds[group] + X * coef + expected_logit);
}
generated quantities {
  vector[J] effect = log_odds - mu;
}
