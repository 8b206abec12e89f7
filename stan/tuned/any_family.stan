// Any model, by visiting its rows. It equals the plainly written tests/inference/plain_multilevel.stan.
// Up to the likelihood it is quadratic.stan, but that no effect is integrated out.
//
// The working weights of a Laplace fit are frozen, which makes a Gaussian model that is like this one.
// NUTS moves standard scores under that model: of theta given the hyperparameters, of the sampled factors'
// effects given theta, and of the largest factor's given both. docs/inference.md derives that.
functions {
  #include include/hyperparameters.stan
  #include include/spectra.stan
  #include include/links.stan
  #include include/priors.stan
  #include include/whitening.stan
  #include include/factors.stan
  #include include/surrogate.stan
  #include include/families.stan
  #include include/fused.stan
  #include include/tails.stan
  #include include/rows.stan
  #include include/residuals.stan

  // Some of theta, whitened by their own equations. The arguments take the types of the usual call, so that
  // it is compiled only once.
  vector part_jacobian(data array[] int places, vector z, data vector location, vector sds, matrix equations) {
    vector[size(places)] its_z = z[places];
    vector[size(places)] its_sds = sds[places];
    matrix[rows(equations), cols(equations)] its_equations = equations;
    real sigma = 1;
    return location[places] + factorised_jacobian(its_z, sigma, its_sds, its_equations);
  }
}
data {
  #include include/hyperparameters_data.stan
  #include include/spectra_data.stan
  #include include/priors_data.stan
  #include include/whitening_data.stan
  #include include/factors_data.stan
  #include include/surrogate_data.stan
  #include include/residuals_data.stan

  // The rows. The codes are those of families.stan and rows.stan.
  int family;
  int extra_zeros;
  int<lower=0, upper=1> fused; // whether fused.stan serves
  int<lower=1> N;
  vector[N] y;
  vector[N] trials;
  vector[N] weight;
  // They come in runs of one kind. A run's side is -1 if it is censored on the left, 1 on the right,
  // and 2 if it lies between y and y_upper. A late entry is a row of its own, with a negative weight.
  int<lower=1> n_runs;
  array[n_runs] int run_end;
  array[n_runs] int<lower=-1, upper=2> run_side;
  int<lower=0, upper=1> has_upper;
  vector[has_upper * N] y_upper;
  int<lower=0> n_pieces; // of a Cox baseline, on which y is a position
  vector[n_pieces] piece_width;

  // The mean has one linear predictor in a row, or one for each category after the first.
  int<lower=1> n_targets;
  int<lower=1, upper=K> K_mean;
  array[K_mean] int of_mean; // its places in theta
  // If many columns are mostly zero, as those of a large category are, they are kept in sparse rows and
  // X has the rest. Both are then in the user's units, to which `to_columns` takes theta.
  int<lower=0> n_sparse;
  int<lower=0> n_dense;
  matrix[N * n_targets, n_dense] X;
  matrix[n_sparse ? n_dense + n_sparse : 0, K] to_columns;
  int<lower=0> n_design;
  int<lower=0, upper=1> design_has_ones;
  vector[design_has_ones ? 0 : n_design] design_value;
  array[n_design] int design_column;
  // The auxiliary parameters, by their codes such as SIGMA(), are hyperparameters or have a formula.
  int<lower=0> n_constant;
  array[n_constant] int constant_code;
  array[n_constant] int<lower=1, upper=H> constant_index;
  int<lower=0> n_predicted;
  array[n_predicted] int predicted_code;
  array[K - K_mean] int of_predicted;
  array[n_predicted] matrix[N, K - K_mean] predicted_X;
  // If the whitening of a Gaussian mean follows the formula for sigma, each row's part of [A b].
  int<lower=0, upper=1> follows_sigma;
  matrix[follows_sigma * K_mean * (K_mean + 1), N] gram_by_row;

  // What adds to the linear predictors, which are the mean's and then each auxiliary parameter's: the
  // offset, and [Z_eliminated Z_sampled] in sparse rows.
  vector[N * (n_targets + n_predicted)] row_offset;
  int<lower=0> n_entry;
  int<lower=0, upper=1> entry_has_ones;
  vector[entry_has_ones ? 0 : n_entry] entry_value;
  array[n_entry] int entry_column;
  array[n_entry && !entry_has_ones ? rows(row_offset) + 1 : 0] int entry_start;
  array[n_design && !design_has_ones ? rows(row_offset) + 1 : 0] int design_start;
}
transformed data {
  int has_scales = max(scale_index) > 0 || rows(local_start) > 0;
  vector[K] inverse_scale = inv(scale);
  vector[K] t_at_zero = -location ./ scale;
  array[1, n_times] int no_sds = rep_array(0, 1, n_times);
  matrix[follows_sigma * (K - K_mean), K - K_mean + 1] gram_of_predicted;
  if (follows_sigma) {
    gram_of_predicted = gram[of_predicted, append_array(of_predicted, {K + 1})];
  }
  int has_offset = max(abs(row_offset)) > 0;
  // The fused functions take counts as integers.
  int n_counts = fused && (is_count(family) || family == BERNOULLI() || family == BINOMIAL()) ? N : 0;
  array[n_counts] int whole_y;
  array[n_counts] int whole_trials;
  for (n in 1 : n_counts) {
    whole_y[n] = to_int(y[n]);
    whole_trials[n] = to_int(trials[n]);
  }
}
parameters {
  vector[H] v;
  vector[rows(local_start)] z_local;
  vector[K] z;
  vector[n_sampled] z_sampled;
  vector[n_eliminated] z_eliminated;
}
transformed parameters {
  vector[H] free = curve_jacobian(v, knots, knot_values, knot_slopes, linear_map, increasing);
  vector[H + n_spectral] hyperparameters = with_spectral_sds(
      constrained_jacobian(free, lower_bound, upper_bound, sd_unit), free, spectral_sd_index, spectral_x_index, spectrum);
  vector[K] theta;
  {
    real sigma = or_one(hyperparameters, sigma_index);
    vector[rows(z_local)] local = local_start + z_local;
    vector[K] scales = learned_scales(local, hyperparameters, free, scale_index, mixed, locally_scaled,
                                      unit_index, tau_index, slab_index, r2_index);
    if (whitening == ALONG_AXES()) {
      theta = along_axes_jacobian(z, sigma, or_one(hyperparameters, lambda_index), scales, alpha_estimate,
                                  alpha_on_beta, alpha_root, prior_mean, prior_sd, axes, d_squared, d_times_u);
      jacobian += log_volume(scales, scale_index, rows(local));
    } else {
      vector[K] sds = normal_prior_sd .* scales;
      if (follows_sigma) {
        vector[K - K_mean] others = part_jacobian(of_predicted, z, location, sds, gram_of_predicted);
        vector[N] precision = exp(-2 * (predicted_X[1] * others));
        vector[K_mean * (K_mean + 1)] entries = gram_by_row * precision;
        theta[of_predicted] = others;
        theta[of_mean] = part_jacobian(of_mean, z, location, sds, to_matrix(entries, K_mean, K_mean + 1));
      } else if (whitening == FACTORISED()) {
        matrix[K, K + 1] equations = gram;
        if (n_covariances > 0) {
          vector[K * (K + 1)] change = gram_change * posterior_covariances(
              relative_root(1, hyperparameters, free, sigma, q, sd_index, cor_index), eliminated_information);
          equations -= to_matrix(change, K, K + 1);
        }
        if (n_weights > 0) {
          vector[K * (K + 1)] change = gram_by_weight * serial_weights(hyperparameters[residual_ar_index], kind_gap);
          equations += to_matrix(change, K, K + 1);
        }
        theta = location + factorised_jacobian(z, sigma, sds, equations);
      } else {
        theta = location + frozen_jacobian(z, sigma, sds, has_scales, frozen_centre, frozen_root,
                                           frozen_information, frozen_precision);
      }
    }
    if (is_shifted) {
      theta += shift_slope * (regular(free, boundary_side, boundary_pivot, sd_unit) - shift_centre);
    }
    if (n_bounded) {
      theta = within_bounds_jacobian(theta, bounded, bounded_lower, bounded_upper, bend_width, steps_end,
                                     bounded_shift, bounded_map, theta_on_bounded);
    }
  }
}
model {
  vector[rows(z_local)] local = local_start + z_local;
  target += hyperparameters_log_prior(hyperparameters, free, lower_bound, upper_bound, sd_unit, prior_kind,
                                      prior_argument);
  vector[K] t = fma(theta, inverse_scale, t_at_zero); // (theta - location) ./ scale
  if (has_scales) {
    vector[K] scales = learned_scales(local, hyperparameters, free, scale_index, mixed, locally_scaled,
                                      unit_index, tau_index, slab_index, r2_index);
    t ./= scales;
    target += local_log_prior(local, mixed_df, r2_index, concentration)
              - log_volume(scales, scale_index, rows(local));
  }
  target += coefficients_log_prior(t, student, student_df, gauss, laplace);
  if (n_totals) {
    target += totals_log_prior(theta, total_of_theta, total_df, total_location, total_scale);
  }
  vector[n_cuts] cuts;
  if (n_cuts) {
    cuts = joint_values(hyperparameters, joint_index, joint_map);
    target += wiggle_df > 0 ? wiggles_log_prior(hyperparameters, joint_index, wiggle_df, wiggle_scale)
                            : cuts_log_prior(link, cuts, theta[intercept_index]);
  }
  if (has_surrogate) {
    target += surrogate_log_likelihood(theta, regular(free, boundary_side, boundary_pivot, sd_unit),
        surrogate_centre, surrogate_gradient, surrogate_root, surrogate_widening);
  }

  real zero = 0;
  vector[rows(row_offset)] rest = rep_vector(zero, rows(row_offset)); // of the linear predictors
  if (n_factors) {
    real sigma = or_one(hyperparameters, sigma_index);
    vector[K] unshifted = theta - location;
    if (is_shifted) { // that move makes up for an auxiliary parameter, so the effects stay
      unshifted -= shift_slope * (regular(free, boundary_side, boundary_pivot, sd_unit) - shift_centre);
    }
    vector[K + 1] delta = append_row(unshifted, 1);
    vector[n_eliminated] score = eliminated_score * delta;
    vector[n_sampled] sampled;
    if (n_sampled) {
      sampled = sampled_effects_lp(z_sampled, sampled_score * delta, hyperparameters, free, sigma, J, q,
                                   sd_index, cor_index, sampled_information, ar_index, sampled_gap,
                                   rotation_index, rotations);
    }
    if (n_crossed) {
      score -= crossed_score(sampled, crossed_value, crossed_column, crossed_start, rotation_index[1], rotations);
    }
    vector[n_eliminated] eliminated;
    if (n_eliminated) {
      eliminated = effects_lp(z_eliminated, score,
          relative_root(1, hyperparameters, free, sigma, q, sd_index, cor_index), sigma, eliminated_information);
    }
    if (rotation_index[1]) {
      eliminated = rotated(eliminated, rotations[rotation_index[1]]);
    }
    vector[n_eliminated + n_sampled] effects = append_row(eliminated, sampled);
    rest = sparse_times(entry_value, entry_column, entry_start, effects);
  }
  vector[n_dense] coefficients;
  if (n_sparse) {
    vector[n_dense + n_sparse] of_columns = to_columns * theta;
    vector[n_sparse] of_sparse = tail(of_columns, n_sparse);
    coefficients = head(of_columns, n_dense);
    rest += sparse_times(design_value, design_column, design_start, of_sparse);
  } else {
    coefficients = theta[of_mean];
  }
  if (has_offset) {
    rest = row_offset + rest;
  }

  matrix[n_predicted ? N : 1, FIRST_CUT() - 1 + n_cuts] aux
    = constant_parameters(n_predicted ? N : 1, free, constant_code, constant_index, cuts);
  if (fused) {
    target += weight[1] * fused_lupdf(y | family, whole_y, whole_trials, X, rest, coefficients, aux);
  } else {
    vector[K - K_mean] others = theta[of_predicted];
    for (p in 1 : n_predicted) {
      vector[N] its_rest = segment(rest, (n_targets + p - 1) * N + 1, N);
      aux[ : , predicted_code[p]] = its_rest + predicted_X[p] * others;
    }
    vector[N * n_targets] eta = head(rest, N * n_targets);
    eta += X * coefficients;
    if (residual_ar_index) {
      target += serial_log_likelihood(y - eta, hyperparameters[sigma_index], hyperparameters[residual_ar_index],
                                      kind_gap, kind_count, pair_kind, pair_earlier, pair_later);
    } else if (n_times) {
      matrix[n_times, n_times] root = relative_root(1, hyperparameters, free, zero + 1, {n_times}, no_sds, time_cor_index);
      target += unstructured_log_likelihood(y - eta, diag_pre_multiply(hyperparameters[time_sigma_index], root),
                                            kind_visits, kind_n_visits, kind_n_subjects, kind_count);
    } else {
      target += log_likelihood(family, link, extra_zeros, y, y_upper, trials, weight, run_end, run_side,
                               piece_width, eta, aux);
    }
  }
}
