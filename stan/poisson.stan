// y[i] ~ poisson(theta[j] * exposure[i] * exp(z[i] * coef)), theta[j] ~ gamma(shape, shape / rate),
// with theta integrated out.
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/rising.stanfunctions
#include functions/approximation.stanfunctions
#include functions/events.stanfunctions
}
data {
#include data/approximation.standata
#include data/events.standata
  vector[4] rate_prior;
  vector[4] shape_prior;
  real log_typical_shape;                          // where its coordinate is 0
#include data/warp.standata
}
parameters {
  vector[1 + fixed] z;
  vector[spare] extra;
}
transformed parameters {
  real shape;
  real rate;
  vector[fixed] location;  // the rate's coordinate, then coef
  {
    vector[rows(z)] free = warp_jacobian(z, extra, warp, fork);
    shape = positive_jacobian(free[1] + log_typical_shape, shape_prior);
    location = origin + fixed_effects_jacobian(
      tail(free, fixed), within + weighted_moments(working, information ./ (1 + inflation / shape)));
    rate = positive_jacobian(location[1], rate_prior);
  }
}
model {
  vector[fixed - 1] coef = tail(location, fixed - 1);
  target += -0.5 * quad_form(prior_precision, location - prior_mean);
  target += dot_product(event_weighted, append_row(log(rate), coef));
  target += overdispersion(shape, rate / shape * adjusted_exposure(coef, exposure, covariates, cell_start),
                           cell_repeats, events, count, repeats);
}
generated quantities {
  vector[2 + fixed] hyper  // rate, shape, between_sd, coef
    = append_row([rate, shape, rate / sqrt(shape)]', tail(location, fixed - 1));
  array[spot_cells] real spot = gamma_rng(
    shape + spot_events,
    shape / rate + adjusted_exposure(tail(location, fixed - 1), spot_exposure, spot_covariates, spot_start));
}
