// y[i] ~ normal(level[j] + the row's own covariates, sigma), level[j] ~ normal(mu + Z[j] * coef, tau).
functions {
#include functions/priors.stanfunctions
}
data {
  int<lower=1> N;                       // rows
  int<lower=1> J;                       // groups
  int<lower=0> K;                       // covariates
  array[N] int<lower=1, upper=J> group;
  vector[N] y;
  matrix[N, K] X;
  matrix[J, K] Z;                       // the columns of X that describe whole groups; 0 in the others
  int<lower=0, upper=1> estimates_sd;
  vector<lower=0>[N * (1 - estimates_sd)] se;
  vector[1 + K] location_mean;          // the normal prior of mu and coef
  matrix[1 + K, 1 + K] location_precision;  // 0 where it is flat
  vector[4] tau_prior, sigma_prior;     // see positive_log_density
  real<lower=0> tau_lower, tau_upper, sigma_lower, sigma_upper;
  int<lower=0, upper=1> centred;        // same model; 1 samples better when groups have much data
}
transformed data {
  matrix[N, K] X_within = X - Z[group];
}
parameters {
  real mu;
  vector[K] coef;
  real<lower=tau_lower, upper=tau_upper> tau;
  array[estimates_sd] real<lower=sigma_lower, upper=sigma_upper> sigma;
  vector<offset=(1 - centred) * (mu + Z * coef), multiplier=(centred ? 1 : tau)>[J] level;
}
model {
  target += -0.5 * quad_form(location_precision, append_row(mu, coef) - location_mean);
  target += positive_log_density(tau, tau_prior);
  level ~ normal(mu + Z * coef, tau);
  if (estimates_sd) target += positive_log_density(sigma[1], sigma_prior);
  y ~ normal(level[group] + X_within * coef, estimates_sd ? rep_vector(sigma[1], N) : se);
}
generated quantities {
  vector[J] theta = level - Z * coef;   // with every covariate at 0
}
