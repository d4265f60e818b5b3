// y[i] ~ poisson(n[i] * theta[j] * exp(X[i] * coef)), theta[j] ~ gamma(shape, shape / rate).
functions {
#include functions/priors.stanfunctions
}
data {
  int<lower=1> N;                       // rows
  int<lower=1> J;                       // groups
  int<lower=0> K;                       // covariates
  array[N] int<lower=1, upper=J> group;
  array[N] int<lower=0> y;              // events
  vector<lower=0>[N] n;                 // exposure
  matrix[N, K] X;
  vector[1 + K] location_mean;          // the normal prior of log(rate) and coef
  matrix[1 + K, 1 + K] location_precision;  // 0 where it is flat
  vector[4] rate_prior, shape_prior;    // see positive_log_density
  real<lower=0> rate_lower, rate_upper, shape_lower, shape_upper;
}
parameters {
  real<lower=rate_lower, upper=rate_upper> rate;
  real<lower=shape_lower, upper=shape_upper> shape;
  vector[K] coef;
  vector<lower=0>[J] theta;
}
model {
  target += positive_log_density(rate, rate_prior);
  target += positive_log_density(shape, shape_prior);
  target += -0.5 * quad_form(location_precision, append_row(log(rate), coef) - location_mean);
  theta ~ gamma(shape, shape / rate);
  y ~ poisson(n .* theta[group] .* exp(X * coef));
}
generated quantities {
  real between_sd = rate / sqrt(shape);
}
