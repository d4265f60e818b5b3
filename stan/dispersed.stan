// Counts whose rows vary more than binomial or Poisson ones: y[i] is beta-binomial or negative
// binomial around its group's level plus z[i] * coef. Those levels are normal, logit-beta or
// log-gamma around mu, or around their region's level, which is normal(mu, tau).
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/rising.stanfunctions
#include functions/approximation.stanfunctions
#include functions/log_gamma.stanfunctions

  /** a log a - a - lgamma(a), which loses its digits for a large a unless Stirling's series is used. */
  real gamma_constant(real a) {
    return a < 100 ? a * log(a) - a - lgamma(a) : 0.5 * log(a / (2 * pi())) - stirling_remainder(a);
  }

  /**
   * The sum of repeats[i] * log(b (b+1) ... (b+k[i]-1)), where b is a[cell[i]].
   *
   * @param cell_repeats the sum of `repeats` in each cell
   */
  real each_log_rising(vector a, data array[] int cell, data vector k, data vector repeats,
                       data vector cell_repeats) {
    vector[rows(k)] b = a[cell];
    vector[rows(k)] total = b + k;
    if (min(a) < 1e4) return dot_product(repeats, lgamma(total)) - dot_product(cell_repeats, lgamma(a));
    return dot_product(repeats, (total - 0.5) .* log1p(k ./ b) + k .* (log(b) - 1)
                                + stirling_remainder(total) - stirling_remainder(b));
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
  // The groups at the rough dispersion. These only choose coordinates.
  vector<lower=0, upper=1>[classes] kept;          // the share of its information that each keeps
  array[2] vector<lower=0>[classes] worth;         // as plain successes and failures, or events and exposure
  array[2] vector<lower=0>[classes] tail_slope;    // of its log likelihood, far to the left and right
  real<lower=0, upper=1> ridge;                    // the dispersion's share of their variance, or 0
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
  // Rows in one cell have one risk, so what depends on that alone is computed once for them.
  int by_group = has_trials && fixed == 1 && max(abs(known)) == 0;
  int cells = by_group ? classes : N;
  array[N] int cell = by_group ? group : linspaced_int_array(N, 1, N);
  vector[cells] cell_repeats = zeros_vector(cells);
  real trials = has_trials ? dot_product(repeats, outcome + failures) : 0;
  for (i in 1:N) cell_repeats[cell[i]] += repeats[i];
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
    vector[classes] gain;  // of each group's information, over that at the rough dispersion
    vector[classes] informed;
    vector[classes] weights;
    vector[fixed] delta;
    vector[classes] above = zeros_vector(classes);
    if (ridge > 0) {
      // Mostly single rows fix only the sum of the two variances. So free[2] is the log of that
      // sum, and free[1] the log of their ratio. The Jacobian is constant.
      real log_variance = free[2] - log_sum_exp(log1m(ridge), log(ridge) + free[1]);
      free[1] = -(log_variance + free[1]);
      free[2] = population == 1 ? log_variance / 2 : -log_variance;
    }
    for (k in 1:scales) scale[k] = positive_jacobian(free[k] + log_typical[k], scale_prior[k]);
    level_sd = population == 1 ? scale[2] : sqrt(unit_variance / scale[2]);
    gain = inv(kept + (1 - kept) * ((exp(log_typical[1]) + has_trials) / (scale[1] + has_trials)));
    informed = gain .* information;
    weights = informed ./ (1 + informed * square(level_sd));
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
    location = origin + delta;
    if (has_rate && !has_trials) {
      real rate = positive_jacobian(location[1], rate_prior);
      location[1] = log(rate);
    }
    // A beta or gamma population is conjugate to the counts that a group's rows are worth.
    if (population == 1) {
      latent[(regions + 1):] = effects_jacobian(tail(free, classes), level_sd,
                                                working * append_row(-delta, 1) - above, informed);
    } else if (population == 2) {
      latent[(regions + 1):] = logit_beta_jacobian(
        tail(free, classes), scale[2] * inv_logit(location[1] + above),
        scale[2] * inv_logit(-location[1] - above), gain .* worth[1], gain .* worth[2], tail_slope);
    } else {
      if (fixed > 1) above += working[:, 2:fixed] * tail(delta, fixed - 1);
      latent[(regions + 1):] = log_gamma_jacobian(
        tail(free, classes), scale[2], gain .* worth[1], gain .* worth[2] .* exp(location[1] + above),
        tail_slope[1]);
    }
  }
}
model {
  vector[classes] u = tail(latent, classes);
  vector[classes] centre = regions > 0 ? location[1] + latent[region] : rep_vector(location[1], classes);
  vector[cells] linear = by_group ? centre + u : (centre + u)[group] + known;
  if (fixed > 1) linear += covariates * tail(location, fixed - 1);
  target += -0.5 * quad_form(prior_precision, location - prior_mean);
  if (has_rate && has_trials) {
    target += rate_prior[2] * log_inv_logit(location[1]) + rate_prior[3] * log1m_inv_logit(location[1]);
  }
  // The density of u. If it is normal, effects_jacobian has added it.
  if (population == 2) {
    vector[classes] p = inv_logit(centre);
    // Two forms of one quantity: the first keeps its digits, and the second cannot overflow.
    vector[classes] log_growth = max(u) < 300 ? log1p(p .* expm1(u))
                                              : log1p_exp(centre + u) - log1p_exp(centre);
    target += -scale[2] * sum(log_growth - p .* u) - classes * gamma_constant(scale[2]);
    for (j in 1:(regions > 0 ? regions : 1)) {
      real level = location[1] + (regions > 0 ? latent[j] : 0);
      target += (regions > 0 ? region_start[j + 1] - region_start[j] : classes)
                * (gamma_constant(scale[2] * inv_logit(level)) + gamma_constant(scale[2] * inv_logit(-level)));
    }
  } else if (population == 3) {
    target += -scale[2] * sum(expm1(u) - u) + classes * gamma_constant(scale[2]);
  }
  if (has_trials) {
    real least = 1e-100;  // a group with no successes can have a risk that rounds to 0
    target += each_log_rising(scale[1] * inv_logit(linear) + least, cell, outcome, repeats, cell_repeats)
              + each_log_rising(scale[1] * inv_logit(-linear) + least, cell, failures, repeats, cell_repeats)
              - trials * log(scale[1]) - rising_excess(scale[1], count, count_repeats);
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
