// y[i] ~ poisson(theta[c] * exposure[i] * exp(z[i] * coef)), theta[c] ~ gamma(shape, shape / m[r]),
// log m[r] ~ normal(mu, tau), with theta integrated out.
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/rising.stanfunctions
#include functions/approximation.stanfunctions
#include functions/events.stanfunctions
}
data {
#include data/approximation.standata
#include data/regions.standata
#include data/events.standata
  array[cells] int<lower=1, upper=regions> cell_region;
  vector<lower=0>[regions] region_events;
#include data/warp.standata
}
parameters {
  vector[2 + fixed + regions] z;
  vector[spare] extra;
}
transformed parameters {
  real shape;
  real tau;
  vector[fixed] location;  // mu, then coef
  vector[regions] latent;  // log m - mu
  {
    vector[rows(z)] free = warp_jacobian(z, extra, warp, fork);
    vector[fixed + regions] effects;
    shape = positive_jacobian(free[1] + log_typical[1], scale_prior[1]);
    tau = positive_jacobian(free[2] + log_typical[2], scale_prior[2]);
    effects = nested_effects_jacobian(free[3:], tau, information ./ (1 + inflation / shape), working, within,
                                region, by_region, region_start);
    location = origin + head(effects, fixed);
    latent = tail(effects, regions);
  }
}
model {
  vector[regions] odds = exp(location[1] - log(shape) + latent);
  vector[cells] adjusted = adjusted_exposure(tail(location, fixed - 1), exposure, covariates, cell_start);
  target += -0.5 * quad_form(prior_precision, location - prior_mean);
  target += dot_product(event_weighted, location) + dot_product(region_events, latent);
  target += overdispersion(shape, odds[cell_region] .* adjusted, cell_repeats, events, count, repeats);
}
generated quantities {
  vector[2 + fixed] hyper  // mu, tau, shape, coef
    = append_row([location[1], tau, shape]', tail(location, fixed - 1));
  vector[spots] spot = exp(location[1] + latent[spot_region]);
  {
    vector[spot_cells] adjusted
      = adjusted_exposure(tail(location, fixed - 1), spot_exposure, spot_covariates, spot_start);
    for (s in 1:spots) {
      int c = spot_cell[s];
      if (c > 0) spot[s] = gamma_rng(shape + spot_events[c], shape / spot[s] + adjusted[c]);
    }
  }
}
