// y[c] ~ binomial(n[c], theta[c]), theta[c] ~ beta(concentration * m[r], concentration * (1 - m[r])),
// logit m[r] ~ normal(mu, tau), with theta integrated out.
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/rising.stanfunctions
#include functions/approximation.stanfunctions
}
data {
#include data/approximation.standata
#include data/regions.standata
  int<lower=0> spot_cells;                         // cells to draw here
  vector<lower=0>[spot_cells] successes;
  vector<lower=0>[spot_cells] trials;
  // A side is a region's successes (1 to regions) or its failures (the rest).
  vector<lower=0>[2 * regions] totals;
  int<lower=0> terms;                              // counts above 1 within each side
  array[terms] int<lower=1, upper=2 * regions> side;  // in increasing order
  vector<lower=2>[terms] count;
  vector[terms] repeats;                           // cells that each stands for: see condensing.py
  int<lower=0> sizes;                              // numbers of trials above 1
  vector<lower=2>[sizes] size_count;
  vector[sizes] size_repeats;
#include data/warp.standata
}
transformed data {
  array[2 * regions] int side_terms = zeros_int_array(2 * regions);
  vector[2 * regions] side_cells = zeros_vector(2 * regions);
  vector[2 * regions] side_factors = zeros_vector(2 * regions);
  for (t in 1:terms) {
    side_terms[side[t]] += 1;
    side_cells[side[t]] += repeats[t];
    side_factors[side[t]] += repeats[t] * count[t];
  }
}
parameters {
  vector[3 + regions] z;
  vector[spare] extra;
}
transformed parameters {
  real concentration;
  real tau;
  real mu;
  vector[regions] latent;  // logit m - mu
  {
    vector[rows(z)] free = warp_jacobian(z, extra, warp, fork);
    vector[1 + regions] effects;
    concentration = positive_jacobian(free[1] + log_typical[1], scale_prior[1]);
    tau = positive_jacobian(free[2] + log_typical[2], scale_prior[2]);
    effects = nested_effects_jacobian(free[3:], tau, information ./ (1 + inflation / (concentration + 1)),
                                working, within, region, by_region, region_start);
    mu = origin[1] + effects[1];
    latent = tail(effects, regions);
  }
}
model {
  vector[2 * regions] log_shares = log_inv_logit(append_row(mu + latent, -mu - latent));
  vector[2 * regions] log_shapes = log(concentration) + log_shares;
  vector[2 * regions] shapes = exp(log_shapes);
  target += -0.5 * prior_precision[1, 1] * square(mu - prior_mean[1]);
  target += dot_product(totals, log_shares) - rising_excess(concentration, size_count, size_repeats);
  if (concentration < 1e8) {  // lgamma still has seven decimals, and all sides take one call
    target += dot_product(repeats, lgamma(shapes[side] + count)) - dot_product(side_cells, lgamma(shapes))
              - dot_product(side_factors, log_shapes);
  } else {
    int start = 1;
    for (s in 1:(2 * regions)) {
      if (side_terms[s] == 0) continue;
      target += rising_excess(shapes[s], segment(count, start, side_terms[s]),
                              segment(repeats, start, side_terms[s]));
      start += side_terms[s];
    }
  }
}
generated quantities {
  vector[3] hyper = [mu, tau, concentration]';
  vector[spots] spot = inv_logit(mu + latent[spot_region]);
  for (s in 1:spots) {
    int c = spot_cell[s];
    real complement = inv_logit(-mu - latent[spot_region[s]]);
    if (c > 0) {
      spot[s] = beta_rng(concentration * spot[s] + successes[c],
                         concentration * complement + (trials[c] - successes[c]));
    }
  }
}
