// y[i] ~ beta_binomial or neg_binomial_2, around its group's rate times the covariates' effect.
// The groups are as in binomial.stan, poisson.stan, logistic.stan or the nested programs.
functions {
#include functions/priors.stanfunctions

  /** The groups' levels on the link scale, with the Jacobian from their rates. */
  real levels_lpdf(vector level, data int population, vector centre, real spread) {
    if (population == 1) return normal_lpdf(level | 0, spread);
    if (population == 3) return gamma_lpdf(exp(level) | spread, spread ./ exp(centre)) + sum(level);
    return beta_proportion_lpdf(inv_logit(level) | inv_logit(centre), spread)
           + sum(log_inv_logit(level) + log1m_inv_logit(level));
  }
}
data {
  int<lower=1> N;                       // rows
  int<lower=1> J;                       // groups
  int<lower=0> R;                       // regions, if any
  int<lower=0> K;                       // covariates
  int<lower=0, upper=1> has_trials;
  int<lower=1, upper=3> population;     // of the groups: 1 normal, 2 beta, 3 gamma
  array[N] int<lower=1, upper=J> group;
  array[J * (R > 0)] int<lower=1, upper=R> region;
  array[N] int<lower=0> y;              // successes or events
  vector<lower=0>[N] n;                 // trials or exposure
  matrix[N, K] X;
  vector[N] expected_logit;             // from an outside risk model; 0 without one
  vector[1 + K] location_mean;          // the normal prior of mu and coef
  matrix[1 + K, 1 + K] location_precision;  // 0 where it is flat
  vector[4] rate_prior;                 // with two levels: see positive_log_density, or 0, a, b
  real<lower=0> rate_lower, rate_upper;
  array[2 + (R > 0)] vector[4] scale_prior;  // the dispersion, the groups' spread, the regions' tau
  vector<lower=0>[2 + (R > 0)] scale_lower, scale_upper;
  int<lower=0, upper=1> centred;        // same model; 1 samples better when units have much data
}
transformed data {
  int has_rate = population > 1 && R == 0;
  array[N] int trials = has_trials ? to_int(to_array_1d(n)) : zeros_int_array(N);
}
parameters {
  real<lower=log(rate_lower), upper=log(rate_upper)> mu;  // the logit or log of `rate`, if there is one
  vector[K] coef;
  vector<lower=scale_lower, upper=scale_upper>[2 + (R > 0)] scale;
  vector<offset=(centred ? 0 : mu), multiplier=(centred ? 1 : scale[rows(scale)])>[R] region_level;
  vector<multiplier=(centred || population > 1 ? 1 : scale[2])>[J] level;  // less mu, if normal
}
transformed parameters {
  real dispersion = scale[1];
  real rate = has_trials ? inv_logit(mu) : exp(mu);
}
model {
  vector[J] centre = R > 0 ? region_level[region] : rep_vector(mu, J);
  vector[N] linear = level[group] + (population == 1) * mu + X * coef + expected_logit;
  target += -0.5 * quad_form(location_precision, append_row(mu, coef) - location_mean);
  for (k in 1:rows(scale)) target += positive_log_density(scale[k], scale_prior[k]);
  if (has_rate && has_trials) target += beta_lpdf(rate | rate_prior[2], rate_prior[3]) + log(rate) + log1m(rate);
  if (has_rate && !has_trials) target += positive_log_density(rate, rate_prior) + mu;
  region_level ~ normal(mu, scale[rows(scale)]);
  target += levels_lpdf(level | population, centre, scale[2]);
  target += has_trials
            ? beta_binomial_lupmf(y | trials, dispersion * inv_logit(linear), dispersion * inv_logit(-linear))
            : neg_binomial_2_lupmf(y | n .* exp(linear), dispersion);
}
generated quantities {
  // Every name that any of the models publishes.
  real tau = scale[rows(scale)];
  real concentration = scale[2];
  real shape = scale[2];
  real alpha = concentration * rate;
  real beta = concentration * (1 - rate);
  real between_sd = has_trials ? sqrt(rate * (1 - rate) / (concentration + 1)) : rate / sqrt(shape);
  vector[J] effect = level;
  vector[R + J] theta = has_trials ? inv_logit(append_row(region_level, level))
                                   : exp(append_row(region_level, level));
}
