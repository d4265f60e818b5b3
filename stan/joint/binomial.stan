// y[i] ~ binomial(n[i], theta[j]), theta[j] ~ beta(alpha, beta).
functions {
#include functions/priors.stanfunctions
}
data {
  int<lower=1> N;                       // rows
  int<lower=1> J;                       // groups
  array[N] int<lower=1, upper=J> group;
  array[N] int<lower=0> y;              // successes
  array[N] int<lower=0> n;              // trials
  vector<lower=0>[2] rate_prior;        // of a beta distribution
  vector[4] concentration_prior;        // see positive_log_density
  real<lower=0> concentration_lower, concentration_upper;
}
parameters {
  real<lower=0, upper=1> rate;
  real<lower=concentration_lower, upper=concentration_upper> concentration;
  vector<lower=0, upper=1>[J] theta;
}
transformed parameters {
  real alpha = concentration * rate;
  real beta = concentration * (1 - rate);
}
model {
  rate ~ beta(rate_prior[1], rate_prior[2]);
  target += positive_log_density(concentration, concentration_prior);
  theta ~ beta(alpha, beta);
  y ~ binomial(n, theta[group]);
}
generated quantities {
  real between_sd = sqrt(alpha * beta / (square(alpha + beta) * (alpha + beta + 1)));
}
