// y[i] ~ normal(theta[j] + z[i] * coef, sigma), theta[j] ~ normal(mu, tau).
// Only tau and sigma are sampled: the rest is Gaussian given them, and is drawn afterwards.
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/gaussian.stanfunctions
}
data {
  int<lower=1, upper=1> varying;
#include data/gaussian.standata
#include data/warp.standata
}
parameters {
  vector[1 + estimates_sd] z;
  vector[spare] extra;
}
transformed parameters {
  real tau;
  real sigma = 1;
  {
    vector[rows(z)] free = warp_jacobian(z, extra, warp, fork) + log_typical;
    tau = positive_jacobian(free[1], scale_prior[1]);
    if (estimates_sd) sigma = positive_jacobian(free[2], scale_prior[2]);
  }
}
model {
  vector[designs] variances = features * square([sigma, tau]');
  target += marginal_likelihood(
    moment_factor(variances, [1]', square(sigma), products, unpack, within, prior_moments),
    variances, square(sigma), repeats, within_rows);
}
generated quantities {
  vector[fixed + 1 + estimates_sd] hyper;  // mu, tau, sigma if estimated, coef
  vector[spots] spot;
  {
    vector[fixed] delta = fixed_effects_rng(moment_factor(
      features * square([sigma, tau]'), [1]', square(sigma), products, unpack, within, prior_moments));
    vector[fixed] effects = origin + rotation * delta;
    vector[fixed + 1] to_residual = append_row(-delta, 1);
    hyper = append_row(head([effects[1], tau, sigma]', 2 + estimates_sd), tail(effects, fixed - 1));
    vector[spots] root = spot_triangle[1, :, 1];
    vector[spots] precision = square(root / sigma) + inv_square(tau);
    vector[spots] evidence = root .* (spot_between[1] * to_residual) / square(sigma);
    spot = effects[1] + to_vector(normal_rng(evidence ./ precision, inv_sqrt(precision)));
  }
}
