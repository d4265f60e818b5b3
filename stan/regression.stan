// y[i] ~ normal(intercept[j] + slope[j] * x[i] + z[i] * coef, sigma), (intercept, slope) ~ normal(mu, Sigma).
// Only Sigma and sigma are sampled: the rest is Gaussian given them, and is drawn afterwards.
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/gaussian.stanfunctions

  /**
   * Groups' deviations from the population's line, by correcting a draw from the prior (Matheron's
   * rule). `root` is a square root of Sigma. Each matrix has a row for each group: `first` and
   * `second` are the two rows of its triangle.
   */
  matrix deviations_rng(matrix root, real sigma, matrix first, matrix second, matrix residual) {
    int n = rows(first);
    matrix[n, 4] noise = to_matrix(normal_rng(zeros_vector(4 * n), 1), n, 4);
    matrix[n, 2] unit = noise[:, 1:2];
    matrix[n, 2] A1 = first * root;
    matrix[n, 2] A2 = second * root;
    vector[n] V11 = rows_dot_self(A1) + square(sigma);
    vector[n] V22 = rows_dot_self(A2) + square(sigma);
    vector[n] V12 = rows_dot_product(A1, A2);
    vector[n] misfit1 = residual[:, 1] - rows_dot_product(A1, unit) + sigma * noise[:, 3];
    vector[n] misfit2 = residual[:, 2] - rows_dot_product(A2, unit) + sigma * noise[:, 4];
    vector[n] det = V11 .* V22 - square(V12);
    return (unit + diag_pre_multiply((V22 .* misfit1 - V12 .* misfit2) ./ det, A1)
                 + diag_pre_multiply((V11 .* misfit2 - V12 .* misfit1) ./ det, A2)) * root';
  }
}
data {
  int<lower=2, upper=2> varying;
#include data/gaussian.standata
  real shift;                                      // x's mean, less the x where intercepts hold
  int<lower=0, upper=1> correlated;
  real pivot;                                      // 0, or `shift` if Sigma is sampled at x's mean
  vector<lower=0>[correlated] rho_prior;           // eta of an LKJ distribution
#include data/warp.standata
}
parameters {
  vector[2 + estimates_sd + correlated] z;
  vector[spare] extra;
}
transformed parameters {
  vector[2] tau;
  real rho = 0;
  real unshared = 1;    // 1 - rho^2
  real sigma = 1;
  vector[4] linear;     // sigma^2 and the entries of Sigma at x's mean
  vector[5] quadratic;  // what det V is linear in
  {
    vector[rows(z)] free = warp_jacobian(z, extra, warp, fork);
    for (k in 1:2) tau[k] = positive_jacobian(free[k] + log_typical[k], scale_prior[k]);
    if (estimates_sd) sigma = positive_jacobian(free[3] + log_typical[3], scale_prior[3]);
    if (correlated) {
      rho = tanh(free[rows(z)]);
      unshared = inv_square(cosh(free[rows(z)]));
      jacobian += log(unshared);
    }
    if (pivot != 0) {  // far from the data, intercepts and slopes lie on a thin curved ridge
      real level = tau[1];
      real shared = rho * level - pivot * tau[2];
      tau[1] = hypot(shared, sqrt(unshared) * level);
      rho = shared / tau[1];
      unshared *= square(level / tau[1]);
      jacobian += 2 * log(level / tau[1]) + positive_log_density(tau[1], scale_prior[1])
                  - positive_log_density(level, scale_prior[1]);
    }
    // Sigma is carried to x's mean, where the rows were reduced.
    real along = rho * tau[1] + shift * tau[2];
    real own = unshared * square(tau[1]);
    linear = [square(sigma), square(along) + own, along * tau[2], square(tau[2])]';
    quadratic = append_row(linear[1] * linear, own * linear[4]);
  }
}
model {
  vector[designs] determinants = features * quadratic;
  if (correlated) target += (rho_prior[1] - 1) * log(unshared);
  target += marginal_likelihood(
    moment_factor(determinants, linear, linear[1], products, unpack, within, prior_moments),
    determinants, linear[1], repeats, within_rows);
}
generated quantities {
  vector[fixed + 2 + estimates_sd + correlated] hyper;  // mu, tau, rho if correlated, sigma if estimated, coef
  matrix[spots, 2] spot;          // intercepts and slopes
  {
    vector[fixed] delta = fixed_effects_rng(moment_factor(
      features * quadratic, linear, linear[1], products, unpack, within, prior_moments));
    vector[fixed] effects = origin + rotation * delta;
    vector[fixed + 1] to_residual = append_row(-delta, 1);
    matrix[2, 2] root = [[1, shift], [0, 1]] * [[tau[1], 0], [rho * tau[2], sqrt(unshared) * tau[2]]];
    hyper[1:4] = append_row(effects[1:2], tau);
    if (correlated) hyper[5] = rho;
    if (estimates_sd) hyper[5 + correlated] = sigma;
    if (fixed > 2) hyper[(3 + rows(z)):] = tail(effects, fixed - 2);
    spot = deviations_rng(root, sigma, spot_triangle[1], spot_triangle[2],
                          append_col(spot_between[1] * to_residual, spot_between[2] * to_residual))
           * [[1, 0], [-shift, 1]] + rep_matrix(effects[1:2]', spots);
  }
}
