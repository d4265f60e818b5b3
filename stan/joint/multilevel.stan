// Any formula. A row's linear predictor is offset + X * coef, plus Z * effects for each block.
// A block is a set of columns whose effects are multivariate normal across one factor's levels:
// (x | g) makes one block, and (x || g) two.
functions {
#include functions/priors.stanfunctions
}
data {
  // 1 normal, 2 lognormal, 3 binomial, 4 beta-binomial, 5 Poisson, 6 negative binomial, 7 gamma,
  // 8 ordinal
  int<lower=1, upper=8> family;
  int<lower=1> N;                        // rows
  vector[N] y;
  vector<lower=0>[N] n;                  // trials or exposure
  vector<lower=0>[N] se;                 // 0 if there are none
  vector[N] known;                       // the offset
  int<lower=0> C, K;                     // cut points, and coefficients
  matrix[N, K] X;
  int<lower=1> B;                        // blocks
  array[B] int<lower=1> J, Q;            // levels, and columns
  array[B, N] int<lower=1> level;
  matrix[N, sum(Q)] Z;

  // The cut points and coefficients x have the log prior -|location_rows * x - location_targets|²/2.
  int<lower=0> P;
  matrix[P, C + K] location_rows;
  vector[P] location_targets;
  // The priors of a block's sds and correlations are those of basis⁻¹ * effects.
  matrix[sum(Q), sum(Q)] basis;
  array[sum(Q)] vector[4] tau_prior;     // see positive_log_density
  vector<lower=0>[sum(Q)] tau_lower, tau_upper;
  vector<lower=0>[B] eta;                // of an LKJ distribution
  int<lower=0, upper=1> has_own;         // sigma, dispersion or shape
  array[has_own] vector[4] own_prior;
  vector<lower=0>[has_own] own_lower, own_upper;

  // These two change how well the program samples, and not the model.
  matrix[C + K, C + K] to_locations;
  array[B] int<lower=0, upper=1> centred;  // 1 is better when levels have much data
}
transformed data {
  int is_whole = (family >= 3 && family != 7);
  array[N] int counts = to_int(to_array_1d(is_whole * y));
  array[N] int trials = to_int(to_array_1d((family == 3 || family == 4) * n));
  int effect_count = 0;
  int pair_count = 0;
  for (b in 1:B) {
    effect_count += J[b] * Q[b];
    pair_count += choose(Q[b], 2);
  }
}
parameters {
  ordered[C] free_cut;
  vector[K] free_coef;
  vector<lower=tau_lower, upper=tau_upper>[sum(Q)] sds;
  // Stan has no ragged arrays, so a block uses the top left corner of its matrix. The rows below
  // are bounded and enter nothing.
  array[B] cholesky_factor_corr[max(Q)] root;
  vector<lower=own_lower, upper=own_upper>[has_own] own;
  vector[effect_count] z;
}
transformed parameters {
  vector[C + K] location = to_locations * append_row(free_cut, free_coef);
  vector[effect_count] effect;           // block after block, and column after column
  {
    int column = 0;
    int at = 0;
    for (b in 1:B) {
      int q = Q[b];
      matrix[J[b], q] u = to_matrix(segment(z, at + 1, J[b] * q), J[b], q);
      if (!centred[b]) u *= diag_pre_multiply(segment(sds, column + 1, q), root[b, 1:q, 1:q])';
      effect[(at + 1):(at + J[b] * q)] = to_vector(u * block(basis, column + 1, column + 1, q, q)');
      column += q;
      at += J[b] * q;
    }
  }
}
model {
  vector[N] linear = known + X * tail(location, K);
  int column = 0;
  int at = 0;
  target += -0.5 * dot_self(location_rows * location - location_targets);
  for (k in 1:sum(Q)) target += positive_log_density(sds[k], tau_prior[k]);
  if (has_own) target += positive_log_density(own[1], own_prior[1]);
  for (b in 1:B) {
    int q = Q[b];
    matrix[J[b], q] u = to_matrix(segment(z, at + 1, J[b] * q), J[b], q);
    if (q > 1) target += lkj_corr_cholesky_lupdf(root[b, 1:q, 1:q] | eta[b]);
    if (centred[b]) {  // each row of u is multi_normal_cholesky(0, L)
      matrix[q, q] L = diag_pre_multiply(segment(sds, column + 1, q), root[b, 1:q, 1:q]);
      u = mdivide_left_tri_low(L, u')';
      target += -J[b] * sum(log(diagonal(L)));
    }
    target += std_normal_lupdf(to_vector(u));
    for (k in 1:q) {
      column += 1;
      linear += Z[:, column] .* segment(effect, at + 1, J[b])[level[b]];
      at += J[b];
    }
  }
  if (family <= 2) {
    vector[N] spread = has_own ? hypot(se, own[1]) : se;
    if (family == 1) target += normal_lupdf(y | linear, spread);
    else target += lognormal_lupdf(y | linear, spread);
  }
  if (family == 3) target += binomial_logit_lupmf(counts | trials, linear);
  if (family == 4) {
    target += beta_binomial_lupmf(counts | trials, own[1] * inv_logit(linear), own[1] * inv_logit(-linear));
  }
  if (family == 5) target += poisson_log_lupmf(counts | log(n) + linear);
  if (family == 6) target += neg_binomial_2_log_lupmf(counts | log(n) + linear, own[1]);
  if (family == 7) target += gamma_lupdf(y | own[1], own[1] * exp(-linear));
  if (family == 8) target += ordered_logistic_lupmf(counts | linear, head(location, C));
}
generated quantities {
  vector[sum(Q)] tau;                    // of the effects themselves
  vector[pair_count] rho;
  {
    int column = 0;
    int pair = 0;
    for (b in 1:B) {
      int q = Q[b];
      matrix[q, q] covariance = tcrossprod(block(basis, column + 1, column + 1, q, q)
          * diag_pre_multiply(segment(sds, column + 1, q), root[b, 1:q, 1:q]));
      tau[(column + 1):(column + q)] = sqrt(diagonal(covariance));
      for (i in 1:q) {
        for (j in (i + 1):q) {
          pair += 1;
          rho[pair] = covariance[i, j] / tau[column + i] / tau[column + j];
        }
      }
      column += q;
    }
  }
}
