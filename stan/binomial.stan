// y[j] ~ binomial(n[j], theta[j]), theta[j] ~ beta(alpha, beta), with theta integrated out.
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/rising.stanfunctions
}
data {
  vector<lower=0>[2] totals;                       // successes and failures over all groups
  array[3] int<lower=0> distinct;                  // values above 1 of y, of n - y and of n
  vector<lower=2>[sum(distinct)] count;            // those values, one list after another
  vector[sum(distinct)] repeats;                   // groups that each stands for: see condensing.py
  int<lower=1> classes;                            // groups of like size, to centre the rate
  vector<lower=0>[classes] class_size;
  matrix<lower=0>[2, classes] class_counts;        // their successes and failures
  vector<lower=0>[2] rate_prior;                   // shapes of a beta distribution
  vector[4] concentration_prior;
  real log_typical_concentration;                  // where its coordinate is 0
  int<lower=0> spots;                              // groups to draw here
  vector<lower=0>[spots] spot_successes;
  vector<lower=0>[spots] spot_trials;
#include data/warp.standata
}
parameters {
  vector[2] z;
  vector[spare] extra;
}
transformed parameters {
  real concentration;
  real logit_rate;
  {
    vector[2] free = warp_jacobian(z, extra, warp, fork);
    concentration = positive_jacobian(free[1] + log_typical_concentration, concentration_prior);
    // With few large groups the rate and the concentration form a funnel. Standardising the rate
    // by the trials that the groups are worth at this concentration removes it.
    vector[2] worth = rate_prior + class_counts * ((concentration + 1) ./ (concentration + class_size));
    real spread = sqrt(sum(inv(worth)));
    logit_rate = log(worth[1] / worth[2]) + spread * free[2];
    jacobian += log(spread);
  }
}
model {
  vector[2] log_shares = [log_inv_logit(logit_rate), log1m_inv_logit(logit_rate)]';
  vector[3] shapes = concentration * append_row(exp(log_shares), 1);
  int start = 1;
  target += dot_product(rate_prior + totals, log_shares);  // the prior, its Jacobian, and pooled counts
  for (part in 1:3) {
    if (distinct[part] == 0) continue;
    target += (part < 3 ? 1 : -1) * rising_excess(shapes[part], segment(count, start, distinct[part]),
                                                  segment(repeats, start, distinct[part]));
    start += distinct[part];
  }
}
generated quantities {
  vector[5] hyper;  // rate, concentration, alpha, beta, between_sd
  array[spots] real spot;
  {
    real rate = inv_logit(logit_rate);
    real alpha = concentration * rate;
    real beta = concentration * inv_logit(-logit_rate);
    hyper = [rate, concentration, alpha, beta, sqrt(alpha * beta / (concentration + 1)) / concentration]';
    spot = beta_rng(alpha + spot_successes, beta + (spot_trials - spot_successes));
  }
}
