// Comparison i has the effect level[j] + its own covariates, level[j] ~ normal(mu + Z[j] * coef, tau).
// Under an odds ratio its events are conditioned on their total. Under a risk ratio or difference
// both arms are binomial, and its baseline is sampled too.
functions {
#include functions/priors.stanfunctions

  /** Fisher's noncentral hypergeometric, from log C(n1, k) C(n0, m - k) for k = least, least + 1, ... */
  real given_total_lpmf(int a, int least, vector log_ways, real log_ratio) {
    vector[rows(log_ways)] terms
        = log_ways + linspaced_vector(rows(log_ways), 0, rows(log_ways) - 1) * log_ratio;
    return terms[a - least + 1] - log_sum_exp(terms);
  }

  /** The lower of two risks that are 1 - room apart, and whose odds multiply to `product`. */
  real lower_risk(real room, real product) {
    real gap = 1 - room;
    return 2 * product * room / (gap + product * (1 + room) + sqrt(square(gap * (1 - product)) + 4 * product));
  }

  /** The odds of the treated and the control arm, from their product and the effect. */
  vector arm_odds(int is_difference, real effect, real product) {
    real magnitude = abs(effect);
    vector[2] odds;  // the higher first
    if (is_difference) {
      // Past 0.9, the effect is bent to a difference that stays below 1.
      real room = magnitude < 0.9 ? 1 - magnitude : 0.2 * inv_logit(-20 * (magnitude - 0.9));
      real p = lower_risk(room, product);
      odds[2] = p / (1 - p);
    } else {
      real r = exp(-magnitude);
      real p = 2 * r * product / (product * (1 + r) + sqrt(square(product * (1 - r)) + 4 * r * product));
      odds[2] = p / (1 - p);
    }
    odds[1] = product / odds[2];
    return effect > 0 ? odds : reverse(odds);
  }
}
data {
  int<lower=1> N;                       // comparisons
  int<lower=1> J;                       // studies
  int<lower=0> K;                       // covariates
  array[N] int<lower=1, upper=J> group;
  array[N, 2] int<lower=0> events;      // the treated arm, then the control
  array[N, 2] int<lower=1> trials;
  int<lower=1, upper=3> measure;        // odds ratio, risk ratio or risk difference
  real baseline_mean;                   // not used for the odds ratio
  real<lower=0> baseline_sd;
  real<lower=0> unit;                   // the size of an ordinary effect, which scales the sampler's start
  matrix[N, K] X;
  matrix[J, K] Z;                       // the columns of X that describe whole studies; 0 in the others
  vector[1 + K] location_mean;          // the normal prior of mu and coef
  matrix[1 + K, 1 + K] location_precision;  // 0 where it is flat
  vector[4] tau_prior;                  // see positive_log_density
  real<lower=0> tau_lower, tau_upper;
  int<lower=0, upper=1> centred;        // same model; 1 samples better when studies have much data
}
transformed data {
  matrix[N, K] X_within = X - Z[group];
  array[N] int least, possible;         // the treated arm's fewest events, and how many counts it can have
  for (i in 1:N) {
    least[i] = max(0, sum(events[i]) - trials[i, 2]);
    possible[i] = measure == 1 ? min(sum(events[i]), trials[i, 1]) - least[i] + 1 : 0;
  }
  array[N] int last = cumulative_sum(possible);
  vector[last[N]] log_ways;
  for (i in 1:N) {
    for (k in 1:possible[i]) {
      int a = least[i] + k - 1;
      log_ways[last[i] - possible[i] + k]
          = lchoose(trials[i, 1], a) + lchoose(trials[i, 2], sum(events[i]) - a);
    }
  }
}
parameters {
  real<multiplier=unit> mu;
  vector<multiplier=unit>[K] coef;
  real<lower=tau_lower / unit, upper=tau_upper / unit> tau_in_units;
  vector<offset=(1 - centred) * (mu + Z * coef), multiplier=unit * (centred ? 1 : tau_in_units)>[J] level;
  vector<offset=2 * baseline_mean>[measure > 1 ? N : 0] log_odds_product;
}
transformed parameters {
  real tau = unit * tau_in_units;
}
model {
  vector[N] effect = level[group];
  if (K > 0) effect += X_within * coef;
  target += -0.5 * quad_form(location_precision, append_row(mu, coef) - location_mean);
  target += positive_log_density(tau, tau_prior);
  level ~ normal(mu + Z * coef, tau);
  for (i in 1:N) {
    if (measure == 1) {
      target += given_total_lpmf(events[i, 1] | least[i], log_ways[(last[i] - possible[i] + 1):last[i]], effect[i]);
    } else {
      vector[2] odds = arm_odds(measure == 3, effect[i], exp(log_odds_product[i]));
      vector[2] share = to_vector(trials[i]) / sum(trials[i]);
      target += binomial_logit_lpmf(events[i] | trials[i], log(odds));
      // The baseline's density, and the log of its derivative with respect to the log odds product.
      if (measure == 2) {
        real hazard = dot_product(share, log1p(odds));
        target += -0.5 * square((log(expm1(hazard)) - baseline_mean) / baseline_sd);
        target += log(dot_product(share, odds) / sum(1 + odds)) - log1m_exp(-hazard);
      } else {
        vector[2] steepness = square(1 + odds) ./ odds;
        target += -0.5 * square((dot_product(share, log(odds)) - baseline_mean) / baseline_sd);
        target += log(dot_product(share, steepness) / sum(steepness));
      }
    }
  }
}
generated quantities {
  vector[J] theta = level - Z * coef;   // with every covariate at 0
}
