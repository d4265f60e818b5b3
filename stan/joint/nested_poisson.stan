// y[i] ~ poisson(n[i] * lambda[j] * exp(X[i] * coef)), lambda[j] ~ gamma around its region's rate,
// whose logarithm is normal(mu, tau).
functions {
#include functions/priors.stanfunctions
}
data {
  int<lower=1> N;                       // rows
  int<lower=1> J;                       // groups
  int<lower=1> R;                       // regions
  int<lower=0> K;                       // covariates
  array[N] int<lower=1, upper=J> group;
  array[J] int<lower=1, upper=R> region;
  array[N] int<lower=0> y;              // events
  vector<lower=0>[N] n;                 // exposure
  matrix[N, K] X;
  vector[1 + K] location_mean;          // the normal prior of mu and coef
  matrix[1 + K, 1 + K] location_precision;  // 0 where it is flat
  vector[4] tau_prior, shape_prior;     // see positive_log_density
  real<lower=0> tau_lower, tau_upper, shape_lower, shape_upper;
  int<lower=0, upper=1> centred;        // same model; 1 samples better when regions have much data
}
parameters {
  real mu;
  vector[K] coef;
  real<lower=tau_lower, upper=tau_upper> tau;
  real<lower=shape_lower, upper=shape_upper> shape;
  vector<offset=(centred ? 0 : mu), multiplier=(centred ? 1 : tau)>[R] log_rate;
  vector<lower=0>[J] lambda;
}
model {
  target += -0.5 * quad_form(location_precision, append_row(mu, coef) - location_mean);
  target += positive_log_density(tau, tau_prior);
  target += positive_log_density(shape, shape_prior);
  log_rate ~ normal(mu, tau);
  lambda ~ gamma(shape, shape ./ exp(log_rate)[region]);
  y ~ poisson(n .* lambda[group] .* exp(X * coef));
}
generated quantities {
  vector[R + J] theta = append_row(exp(log_rate), lambda);
}
