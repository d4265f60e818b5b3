// y[i] ~ binomial(n[i], inv_logit(mu + effect[j] + z[i] * coef + offset[i])), effect[j] ~ normal(0, tau).
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/approximation.stanfunctions
#include functions/series.stanfunctions

  /** The binomial likelihood, by whichever of Stan's forms is fastest for these rows. */
  real rows_logit_lpmf(array[] int y, data array[] int n, data int binary, data matrix x,
                       vector level, vector slopes) {
    if (cols(x) == 0) return binomial_logit_lupmf(y | n, level);
    if (binary) return bernoulli_logit_glm_lupmf(y | x, level, slopes);
    return binomial_logit_glm_lupmf(y | n, x, level, slopes);
  }
}
data {
#include data/approximation.standata
  int<lower=1> groups;
  vector<lower=0>[groups] group_information;       // as above, with no group merged
  matrix[groups, fixed + 1] group_working;
  int<lower=1> N;                                  // distinct rows, but for the summed ones
  array[N] int<lower=1, upper=groups> group;
  array[N] int<lower=0> successes;
  array[N] int<lower=0> trials;
  int<lower=0, upper=1> has_offset;
  matrix[N, fixed - 1 + has_offset] covariates;    // the offset is the last column
#include data/series.standata
  vector[4] tau_prior;
  real log_typical_tau;                            // where its coordinate is 0
  int<lower=0> spots;                              // groups whose draws are compared in full
  array[spots] int<lower=1, upper=groups> spot_group;
#include data/warp.standata
}
transformed data {
  int binary = min(trials) == 1 && max(trials) == 1;
}
parameters {
  vector[1 + fixed + groups] z;
  vector[spare] extra;
}
transformed parameters {
  real tau;
  vector[fixed] location;  // mu, then coef
  vector[groups] latent;    // the effects
  {
    vector[rows(z)] free = warp_jacobian(z, extra, warp, fork);
    vector[fixed] delta;
    tau = positive_jacobian(free[1] + log_typical_tau, tau_prior);
    delta = fixed_effects_jacobian(segment(free, 2, fixed),
                             within + weighted_moments(working, information ./ (1 + inflation * square(tau))));
    location = origin + delta;
    latent = effects_jacobian(tail(free, groups), tau, group_working * append_row(-delta, 1),
                              group_information);
  }
}
model {
  vector[groups] level = location[1] + latent;
  vector[cols(covariates)] slopes = append_row(tail(location, fixed - 1), ones_vector(has_offset));
  target += -0.5 * quad_form(prior_precision, location - prior_mean);
  successes ~ rows_logit(trials, binary, covariates, level[group], slopes);
  if (series_groups) {
    target += series_log_likelihood(latent[series_group], location, series_centring, series_whitening,
                                    series_by_group, series_shared, series_information, series_reach);
  }
}
generated quantities {
  vector[1 + fixed] hyper = append_row([location[1], tau]', tail(location, fixed - 1));  // mu, tau, coef
  vector[spots] spot = latent[spot_group];
}
