// Each comparison's counts have a tabulated likelihood of mu + x[i] * coef + effect[j], and
// effect[j] ~ normal(0, tau). engines/arms/curves.py describes the tables.
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/approximation.stanfunctions

  /** The piece, from 1 to `count`, that holds a place among knots at 0, 1, ..., count. */
  int piece_at(real place, int count) {
    int low = 1;
    int high = count;
    while (low < high) {
      int middle = (low + high) %/% 2;
      if (place < middle) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
data {
#include data/approximation.standata
  int<lower=1> N;                                  // comparisons
  array[N] int<lower=1, upper=classes> group;      // each study is a class
  vector<lower=0, upper=1>[N] counted;             // 0 if the counts say nothing of the effect
  matrix[N, fixed] design;
  int<lower=1> curve_pieces;
  real<lower=0> reach;                             // the tables run from -reach to reach
  array[5] vector[N] knots;                        // centre, scale, bend, first place and step
  array[N, curve_pieces, 4] real cubics;           // from the constant up
  array[2] vector[N] end_slopes;
  vector[4] tau_prior;
  real log_typical_tau;                            // where its coordinate is 0
  int<lower=0> spots;                              // studies whose effects are written apart
  array[spots] int<lower=1, upper=classes> spot_group;
#include data/warp.standata
}
parameters {
  vector[1 + fixed + classes] z;
  vector[spare] extra;
}
transformed parameters {
  real tau;
  vector[fixed] location;  // mu, then coef
  vector[classes] latent;  // the effects
  {
    vector[rows(z)] free = warp_jacobian(z, extra, warp, fork);
    vector[fixed] delta;
    tau = positive_jacobian(free[1] + log_typical_tau, tau_prior);
    delta = fixed_effects_jacobian(segment(free, 2, fixed),
                                   within + weighted_moments(working, information ./ (1 + information * square(tau))));
    location = origin + delta;
    latent = effects_jacobian(tail(free, classes), tau, working * append_row(-delta, 1), information);
  }
}
model {
  vector[N] effect = design * location + latent[group];
  target += -0.5 * quad_form(prior_precision, location - prior_mean);
  for (i in 1:N) {
    if (counted[i] > 0) {
      real inside = fmin(fmax(effect[i], -reach), reach);
      real place = (asinh((inside - knots[1, i]) / knots[2, i]) + asinh(inside / knots[3, i]) - knots[4, i])
                   / knots[5, i];
      int k = piece_at(place, curve_pieces);
      real u = place - (k - 1);
      target += cubics[i, k, 1] + u * (cubics[i, k, 2] + u * (cubics[i, k, 3] + u * cubics[i, k, 4]));
      if (effect[i] != inside) target += (effect[i] - inside) * end_slopes[effect[i] < 0 ? 1 : 2, i];
    }
  }
}
generated quantities {
  vector[1 + fixed] hyper = append_row([location[1], tau]', tail(location, fixed - 1));  // mu, tau, coef
  vector[spots] spot = location[1] + latent[spot_group];
}
