// Any formula: normal effects for nested or crossed factors, under any likelihood.
// With measurements the nested effects and the coefficients are integrated out, and drawn afterwards.
// Otherwise all are sampled, as the standard normals of a normal approximation given the scales.
functions {
#include functions/priors.stanfunctions
#include functions/warp.stanfunctions
#include functions/covariances.stanfunctions
#include functions/elimination.stanfunctions
#include functions/rising.stanfunctions
#include functions/likelihoods.stanfunctions
#include functions/series.stanfunctions
}
data {
  int<lower=1> terms;                              // the nest from the inside, small, then sampled
  int<lower=1, upper=terms> nested;
  int<lower=nested, upper=terms> eliminated;
  array[terms] int<lower=1> width, levels;
  int<lower=0, upper=1> has_row_effects;           // whether the first term's sd is `own[1]`

  int<lower=1> blocks;                             // of correlated columns: see scales.py
  array[blocks] int<lower=1> block_term, block_start, block_size;
  array[blocks] matrix[max(width), max(width)] block_basis;
  array[blocks] int<lower=0, upper=1> is_carried;
  array[blocks] real<lower=0> lkj_shape;
  int<lower=0> owns;                               // the likelihood's parameters, or gaps between cuts
  array[sum(block_size) + owns] vector[4] positive_prior;
  int<lower=1> coordinates;
  vector[coordinates] centre, spread;              // roughly, of their posterior

  int<lower=0> fixed, cuts, locations, prior_count;  // see locations.py
  vector[locations] origin;
  matrix[locations, fixed] rotation;
  matrix[prior_count, locations] prior_rows;
  vector[prior_count] prior_targets;
  matrix[fixed + 1, fixed + 1] prior_moments;
#include data/elimination.standata

  int<lower=0> family;                             // 0 for measurements, which need no rows
  int<lower=0> row_count, N;
  vector[N] outcome, sizes, row_offset;
  matrix[N, N ? fixed : 0] predictors;
  array[N ? sum(width) : 0, N] int<lower=1> effect_place;  // by varying column: each row's effect
  array[N ? sum(width) : 0] vector[N] effect_factor;       // and what multiplies it
#include data/series.standata
  array[series_groups ? nested : 0, series_groups] int<lower=1> series_place;  // of their effects
  int<lower=0> written_count;
  array[written_count] int<lower=1> written;
#include data/warp.standata
}
transformed data {
  int q = width[1];
  int sds = sum(block_size);
  int inner_size = rows(inner_shifts);
  array[drawn] int drawn_design = design[drawn_level];
  matrix[drawn, q] drawn_shifts = to_matrix(inner_shifts, levels[1], q)[drawn_level];
  int outer_size = upper_levels * upper_width + dense;
  int nest_size = 0;
  int kept_size = 0;
  array[nested] int term_start, holder_start;
  array[q, q] int pair;                            // each entry's place in a triangle
  array[upper_levels * upper_width] int upper_shift_places;
  for (t in 1:nested) {
    term_start[t] = nest_size + 1;
    holder_start[t] = t > 2 ? sum(levels[2:(t - 1)]) : 0;
    nest_size += width[t] * (t == 1 ? drawn : levels[t]);
    if (t > 1) kept_size += width[t] * levels[t] * (sum(width[t:nested]) + dense + 1);
  }
  for (a in 1:q) {
    for (b in a:q) {
      pair[a, b] = choose(q + 1, 2) - choose(q - a + 2, 2) + b - a + 1;
      pair[b, a] = pair[a, b];
    }
  }
  for (b in 1:upper_width) {
    for (j in 1:upper_levels) {
      upper_shift_places[(b - 1) * upper_levels + j] = (b * (upper_width + dense + 1) - 1) * upper_levels + j;
    }
  }
  int vector_size = nest_size + dense + large;
  int sampled_count = family ? vector_size : large;
  int has_offset = dot_self(row_offset) > 0;
  array[size(effect_factor)] int is_intercept;
  for (c in 1:size(effect_factor)) is_intercept[c] = min(effect_factor[c]) == 1 && max(effect_factor[c]) == 1;
  array[N] int whole = to_int(to_array_1d(fmin(outcome, 2e9)));
  array[N] int trials = to_int(to_array_1d(fmin(sizes, 2e9)));
}
parameters {
  vector[coordinates + sampled_count] z;
  vector[spare] extra;
}
transformed parameters {
  vector[coordinates] free;
  vector[sds] tau;
  vector[coordinates - sds - owns] rho;
  vector[owns] own;
  vector[cuts] cut_offsets = zeros_vector(cuts);   // they sum to 0
  real sigma = 1;
  array[terms] matrix[max(width), max(width)] root = rep_array(rep_matrix(0, max(width), max(width)), terms);
  {
    int sd_at = 1;
    int rho_at = 1;
    free = centre + spread .* warp_jacobian(head(z, coordinates), extra, warp, fork);
    for (k in 1:owns) own[k] = positive_jacobian(free[sds + k], positive_prior[sds + k]);
    if (has_row_effects) root[1, 1, 1] = own[1];
    else if (family == 0 && owns) sigma = own[1];
    if (cuts) {
      cut_offsets = cumulative_sum(append_row(0, own));
      cut_offsets -= mean(cut_offsets);
    }
    for (b in 1:blocks) {
      int w = block_size[b];
      int last = block_start[b] + w - 1;
      vector[w] block_sds;
      matrix[w, w] block_root;
      matrix[w, w] covariance;
      for (a in 1:w) block_sds[a] = positive_jacobian(free[sd_at + a - 1], positive_prior[sd_at + a - 1]);
      block_root = covariance_root_jacobian(
        block_sds, free[(sds + owns + rho_at):(sds + owns + rho_at + choose(w, 2) - 1)], lkj_shape[b]);
      root[block_term[b], block_start[b]:last, block_start[b]:last] = block_root / sigma;
      covariance = tcrossprod(block_basis[b, 1:w, 1:w] * block_root);
      for (a in 1:w) {
        tau[sd_at] = sqrt(covariance[a, a]);
        if (is_carried[b]) {  // the prior is that of the published sd: see scales.py
          jacobian += positive_log_density(tau[sd_at], positive_prior[sd_at])
                      - positive_log_density(block_sds[a], positive_prior[sd_at])
                      + (w + 2 * lkj_shape[b] - 2) * log(block_sds[a] / tau[sd_at]);
        }
        for (c in (a + 1):w) {
          rho[rho_at] = covariance[a, c] / sqrt(covariance[a, a] * covariance[c, c]);
          rho_at += 1;
        }
        sd_at += 1;
      }
    }
  }
}
model {
  vector[sampled_count] noise = tail(z, sampled_count);
#include steps/eliminate.stansteps
  if (family == 0) {
    target += log_volume - (row_count - fixed) * log(sigma)
              - 0.5 * (squares + moments[dense + 1, dense + 1] - dot_self(whitened)) / square(sigma);
  } else {
#include steps/substitute.stansteps
    vector[fixed] coefficients = effects[(nest_size + dense - fixed + 1):(nest_size + dense)];
    vector[locations] published = origin + rotation * coefficients + append_row(cut_offsets, zeros_vector(locations - cuts));
    target += log_volume - 0.5 * (squares + dot_self(prior_rows * published - prior_targets));
    // Every operation on a whole column is dear, so none adds 0 or multiplies by 1.
    vector[N] level = effects[effect_place[1]];
    if (!is_intercept[1]) level .*= effect_factor[1];
    for (c in 2:size(effect_factor)) {
      if (is_intercept[c]) level += effects[effect_place[c]];
      else level = fma(effects[effect_place[c]], effect_factor[c], level);
    }
    if (has_offset) level += row_offset;
    target += rows_log_likelihood(family, outcome, whole, trials, predictors, level, coefficients,
                                  cuts ? cut_offsets : own);
    if (series_groups) {
      vector[series_groups] summed = effects[series_place[1]];
      for (t in 2:nested) summed += effects[series_place[t]];
      target += series_log_likelihood(summed, coefficients, series_centring, series_whitening,
                                      series_by_group, series_shared, series_information, series_reach);
    }
  }
}
generated quantities {
  vector[locations + coordinates] hyper;  // cut points and coefficients, tau, rho, own
  vector[written_count] latent;
  {
    vector[vector_size] noise = append_row(zeros_vector(vector_size - sampled_count), tail(z, sampled_count));
    for (k in 1:(vector_size - sampled_count)) noise[k] = std_normal_rng();
#include steps/eliminate.stansteps
#include steps/substitute.stansteps
    vector[locations] published = origin + append_row(cut_offsets, zeros_vector(locations - cuts));
    if (fixed) published += rotation * effects[(nest_size + dense - fixed + 1):(nest_size + dense)];
    hyper = append_row(append_row(published, tau), append_row(rho, own));
    latent = effects[written];
  }
}
