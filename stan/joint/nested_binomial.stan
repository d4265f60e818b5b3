// y[i] ~ binomial(n[i], p[j]), p[j] ~ beta around its region's rate, whose logit is normal(mu, tau).
functions {
#include functions/priors.stanfunctions
}
data {
  int<lower=1> N;                       // rows
  int<lower=1> J;                       // groups
  int<lower=1> R;                       // regions
  array[N] int<lower=1, upper=J> group;
  array[J] int<lower=1, upper=R> region;
  array[N] int<lower=0> y;              // successes
  array[N] int<lower=0> n;              // trials
  vector[1] location_mean;              // the normal prior of mu
  matrix[1, 1] location_precision;  // 0 where it is flat
  vector[4] tau_prior, concentration_prior;  // see positive_log_density
  real<lower=0> tau_lower, tau_upper, concentration_lower, concentration_upper;
  int<lower=0, upper=1> centred;        // same model; 1 samples better when regions have much data
}
parameters {
  real mu;
  real<lower=tau_lower, upper=tau_upper> tau;
  real<lower=concentration_lower, upper=concentration_upper> concentration;
  vector<offset=(centred ? 0 : mu), multiplier=(centred ? 1 : tau)>[R] log_odds;
  vector<lower=0, upper=1>[J] p;
}
model {
  target += -0.5 * quad_form(location_precision, [mu]' - location_mean);
  target += positive_log_density(tau, tau_prior);
  target += positive_log_density(concentration, concentration_prior);
  log_odds ~ normal(mu, tau);
  p ~ beta_proportion(inv_logit(log_odds)[region], concentration);
  y ~ binomial(n, p[group]);
}
generated quantities {
  vector[R + J] theta = append_row(inv_logit(log_odds), p);
}
