// Any model whose log likelihood is a quadratic: that of the Gaussian family, or a surrogate. NUTS never
// sees a row. With population terms alone it equals multiple_regression.stan, weak_regression.stan or
// ridge_regression.stan, with theta whitened. With latent blocks it equals the plainly written
// tests/inference/plain_multilevel.stan, with the effects of the largest grouping factor integrated out.
// They are drawn afterwards from their exact conditional normal. docs/inference.md derives both.
functions {
  #include include/hyperparameters.stan
  #include include/spectra.stan
  #include include/links.stan
  #include include/priors.stan
  #include include/whitening.stan
  #include include/factors.stan
  #include include/surrogate.stan
}
data {
  #include include/hyperparameters_data.stan
  #include include/spectra_data.stan
  #include include/priors_data.stan
  #include include/whitening_data.stan
  #include include/factors_data.stan
  #include include/surrogate_data.stan

  // The Gaussian family's rows, as a QR factor and cross products. delta is theta - location.
  int<lower=0> N;
  real<lower=0> n_observations;
  matrix[N, K + 1] residual; // times [delta; 1], it has the sum of squares of y - X theta
  // Levels that have the same information are compressed into a few, which this counts.
  vector[rows(eliminated_information)] multiplicity;
  matrix[n_sampled, K + 1] sampled_cross; // times [delta; 1], it is Z_sampled' (y - X theta)
  int<lower=0> n_sampled_gram; // Z_sampled' Z_sampled, in compressed sparse rows
  vector[n_sampled_gram] sampled_gram_value;
  array[n_sampled_gram] int sampled_gram_column;
  array[n_sampled_gram ? n_sampled + 1 : 0] int sampled_gram_start;
}
transformed data {
  int has_scales = max(scale_index) > 0 || rows(local_start) > 0;
  vector[K] inverse_scale = inv(scale);
  vector[K] t_at_zero = -location ./ scale;
}
parameters {
  vector[H] v;
  vector[rows(local_start)] z_local;
  vector[K] z;
  vector[n_sampled] z_sampled;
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
      if (whitening == FACTORISED()) {
        matrix[K, K + 1] equations = gram;
        if (n_covariances > 0) {
          vector[K * (K + 1)] change = gram_change * posterior_covariances(
              relative_root(1, hyperparameters, free, sigma, q, sd_index, cor_index), eliminated_information);
          equations -= to_matrix(change, K, K + 1);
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
  if (N) {
    real sigma = or_one(hyperparameters, sigma_index);
    vector[K + 1] delta = append_row(theta - location, 1);
    vector[N] residuals = residual * delta;
    real squares = dot_self(residuals);
    if (n_factors) {
      vector[n_eliminated] score = eliminated_score * delta;
      if (n_sampled) {
        vector[n_sampled] effects = sampled_effects_lp(z_sampled, sampled_score * delta, hyperparameters,
            free, sigma, J, q, sd_index, cor_index, sampled_information, ar_index, sampled_gap,
            rotation_index, rotations);
        vector[n_sampled] fitted = csr_matrix_times_vector(n_sampled, n_sampled, sampled_gram_value,
                                                           sampled_gram_column, sampled_gram_start, effects);
        fitted -= sampled_cross * (2 * delta);
        squares += dot_product(effects, fitted);
        if (n_crossed) {
          score -= crossed_score(effects, crossed_value, crossed_column, crossed_start, rotation_index[1], rotations);
        }
      }
      if (n_eliminated) {
        target += eliminated_log_likelihood(score,
            relative_root(1, hyperparameters, free, sigma, q, sd_index, cor_index), sigma,
            eliminated_information, multiplicity);
      }
    }
    target += -n_observations * log(sigma) - 0.5 * squares / square(sigma);
  }
}
