// Counts whose rows vary more than binomial or Poisson ones: y[i] is beta-binomial or negative
// binomial around its group's level plus z[i] * coef. Those levels are normal, logit-beta or
// log-gamma around mu, or around their region's level, which is normal(mu, tau).
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/rising.stanfunctions
#include functions/approximation.stanfunctions

  /** a log a - a - lgamma(a), which loses its digits for a large a unless Stirling's series is used. */
  real gamma_constant(real a) {
    return a < 100 ? a * log(a) - a - lgamma(a) : 0.5 * log(a / (2 * pi())) - stirling_remainder(a);
  }

  /** The sum of repeats[i] * log(a[i] (a[i]+1) ... (a[i]+k[i]-1) / a[i]^k[i]). */
  real each_rising_excess(vector a, data vector k, data vector repeats) {
    vector[rows(a)] total = a + k;
    if (min(a) < 1e4) return dot_product(repeats, lgamma(total) - lgamma(a) - k .* log(a));
    return dot_product(repeats, (total - 0.5) .* log1p(k ./ a) - k + stirling_remainder(total)
                                - stirling_remainder(a));
  }
}
data {
#include data/approximation.standata
  int<lower=0, upper=1> has_trials;
  int<lower=1, upper=3> population;                // of the groups: 1 normal, 2 beta, 3 gamma
  int<lower=0> regions;                            // 0 with two levels
  array[classes] int<lower=1> region;              // the classes here are the groups
  array[classes] int<lower=1, upper=classes> by_region;
  array[(regions > 0 ? regions : classes) + 1] int<lower=1> region_start;
  array[2 + (regions > 0)] vector[4] scale_prior;  // the dispersion, the groups' spread, tau
  vector[2 + (regions > 0)] log_typical;           // where their coordinates are 0
  real<lower=0> unit_variance;                     // roughly, the groups' variance times the strength
  vector[4] rate_prior;                            // two levels: as a positive parameter's, or 0, a, b
  int<lower=1> N;                                  // distinct rows
  array[N] int<lower=1, upper=classes> group;
  matrix[N, fixed - 1] covariates;
  vector[N] known;                                 // the offset, or the log exposure
  vector<lower=0>[N] repeats;
  vector<lower=0>[N] outcome;                      // events in all the repeats, or successes in each
  vector<lower=0>[N * has_trials] failures;
  int<lower=0> distinct;                           // counts above 1, of events or else of trials
  vector<lower=2>[distinct] count;
  vector[distinct] count_repeats;
  int<lower=0> spots;                              // units whose draws are compared in full
  array[spots] int<lower=1, upper=regions + classes> spot_unit;
#include data/warp.standata
}
transformed data {
  int scales = 2 + (regions > 0);
  int has_rate = population > 1 && regions == 0;
}
parameters {
  vector[scales + fixed + regions + classes] z;
  vector[spare] extra;
}
transformed parameters {
  vector[scales] scale;
  vector[fixed] location;            // the population's centre on the link scale, then coef
  vector[regions + classes] latent;  // each unit's level, less that of the unit above it
  real level_sd;                     // of a normal distribution like that of the groups
  {
    vector[rows(z)] free = warp_jacobian(z, extra, warp, fork);
    vector[classes] weights;
    vector[fixed] delta;
    vector[classes] above = zeros_vector(classes);
    for (k in 1:scales) scale[k] = positive_jacobian(free[k] + log_typical[k], scale_prior[k]);
    level_sd = population == 1 ? scale[2] : sqrt(unit_variance / scale[2]);
    weights = information ./ (1 + information * square(level_sd));
    if (regions > 0) {
      vector[fixed + regions] effects = nested_effects_jacobian(
        segment(free, scales + 1, fixed + regions), scale[3], weights, working, within, region,
        by_region, region_start);
      delta = head(effects, fixed);
      latent[1:regions] = tail(effects, regions);
      above = latent[region];
    } else {
      delta = fixed_effects_jacobian(segment(free, scales + 1, fixed),
                                     within + weighted_moments(working, weights));
    }
    latent[(regions + 1):] = effects_jacobian(tail(free, classes), level_sd,
                                              working * append_row(-delta, 1) - above, information);
    location = origin + delta;
    if (has_rate && !has_trials) {
      real rate = positive_jacobian(location[1], rate_prior);
      location[1] = log(rate);
    }
  }
}
model {
  vector[classes] u = tail(latent, classes);
  vector[classes] centre = regions > 0 ? location[1] + latent[region] : rep_vector(location[1], classes);
  vector[N] linear = (centre + u)[group] + known;
  if (fixed > 1) linear += covariates * tail(location, fixed - 1);
  target += -0.5 * quad_form(prior_precision, location - prior_mean);
  if (has_rate && has_trials) {
    target += rate_prior[2] * log_inv_logit(location[1]) + rate_prior[3] * log1m_inv_logit(location[1]);
  }
  // effects_jacobian has added a normal density for u, which the true one replaces.
  if (population > 1) target += 0.5 * dot_self(u / level_sd) + classes * log(level_sd);
  if (population == 2) {
    vector[classes] p = inv_logit(centre);
    target += -scale[2] * sum(log1p(p .* expm1(u)) - p .* u) - classes * gamma_constant(scale[2]);
    for (j in 1:(regions > 0 ? regions : 1)) {
      real level = location[1] + (regions > 0 ? latent[j] : 0);
      target += (regions > 0 ? region_start[j + 1] - region_start[j] : classes)
                * (gamma_constant(scale[2] * inv_logit(level)) + gamma_constant(scale[2] * inv_logit(-level)));
    }
  } else if (population == 3) {
    target += -scale[2] * sum(expm1(u) - u) + classes * gamma_constant(scale[2]);
  }
  if (has_trials) {
    vector[N] log_p = log_inv_logit(linear);
    vector[N] log_q = log_p - linear;
    target += dot_product(repeats .* outcome, log_p) + dot_product(repeats .* failures, log_q)
              + each_rising_excess(scale[1] * exp(log_p), outcome, repeats)
              + each_rising_excess(scale[1] * exp(log_q), failures, repeats)
              - rising_excess(scale[1], count, count_repeats);
  } else {
    target += dot_product(outcome, linear) + rising_excess(scale[1], count, count_repeats)
              - dot_product(scale[1] * repeats + outcome, log1p_exp(linear - log(scale[1])));
  }
}
generated quantities {
  // The centre, tau if there are regions, the groups' spread, what follows from it, coef, the dispersion.
  vector[scales + fixed + has_rate * (has_trials ? 3 : 1)] hyper;
  vector[spots] spot;
  {
    real rate = has_trials ? inv_logit(location[1]) : exp(location[1]);
    real rest = inv_logit(-location[1]);
    int first = scales + has_rate * (has_trials ? 3 : 1);
    if (regions > 0) hyper[1:3] = [location[1], scale[3], scale[2]]';
    else if (!has_rate) hyper[1:2] = [location[1], scale[2]]';
    else if (!has_trials) hyper[1:3] = [rate, scale[2], rate / sqrt(scale[2])]';
    else hyper[1:5] = [rate, scale[2], scale[2] * rate, scale[2] * rest, sqrt(rate * rest / (scale[2] + 1))]';
    hyper[(first + 1):] = append_row(tail(location, fixed - 1), scale[1]);
  }
  for (s in 1:spots) {
    int unit = spot_unit[s];
    real level = location[1] + latent[unit] + (regions > 0 && unit > regions ? latent[region[unit - regions]] : 0);
    spot[s] = population == 1 ? latent[unit] : has_trials ? inv_logit(level) : exp(level);
  }
}
