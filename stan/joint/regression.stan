// y[i] ~ normal(intercept[j] + slope[j] * x[i] + X[i] * coef, sigma), with each group's intercept
// and slope bivariate normal: means mu, sds tau and correlation rho.
functions {
#include functions/priors.stanfunctions
}
data {
  int<lower=1> N;                       // rows
  int<lower=1> J;                       // groups
  int<lower=0> K;                       // covariates
  int<lower=0, upper=1> has_slope, correlated, estimates_sd;
  array[N] int<lower=1, upper=J> group;
  vector[N] y;
  vector[N * has_slope] x;
  matrix[N, K] X;
  vector<lower=0>[N * (1 - estimates_sd)] se;
  vector[1 + has_slope + K] location_mean;// the normal prior of mu and coef
  matrix[1 + has_slope + K, 1 + has_slope + K] location_precision;  // 0 where it is flat
  array[1 + has_slope] vector[4] tau_prior;  // see positive_log_density
  vector<lower=0>[1 + has_slope] tau_lower, tau_upper;
  vector[4] sigma_prior;
  real<lower=0> sigma_lower, sigma_upper;
  array[correlated, 1] real<lower=0> rho_prior;  // eta of an LKJ distribution
  int<lower=0, upper=1> centred;        // same model; 1 samples better when groups have much data
}
parameters {
  vector[1 + has_slope] mu;
  vector[K] coef;
  vector<lower=tau_lower, upper=tau_upper>[1 + has_slope] tau;
  array[correlated] real<lower=-1, upper=1> rho;
  array[estimates_sd] real<lower=sigma_lower, upper=sigma_upper> sigma;
  vector<offset=(centred ? 0 : mu[1]), multiplier=(centred ? 1 : tau[1])>[J] intercept;
  vector<offset=(centred ? 0 : mu[rows(mu)]), multiplier=(centred ? 1 : tau[rows(tau)])>[J * has_slope] slope;
}
model {
  vector[N] fitted = intercept[group] + X * coef;
  target += -0.5 * quad_form(location_precision, append_row(mu, coef) - location_mean);
  for (k in 1:(1 + has_slope)) target += positive_log_density(tau[k], tau_prior[k]);
  if (correlated) target += (rho_prior[1, 1] - 1) * log1m(square(rho[1]));
  intercept ~ normal(mu[1], tau[1]);
  if (has_slope) {
    real r = correlated ? rho[1] : 0;
    slope ~ normal(mu[2] + r * tau[2] / tau[1] * (intercept - mu[1]), tau[2] * sqrt(1 - square(r)));
    fitted += slope[group] .* x;
  }
  if (estimates_sd) target += positive_log_density(sigma[1], sigma_prior);
  y ~ normal(fitted, estimates_sd ? rep_vector(sigma[1], N) : se);
}
