// Any family, under flat, normal, Student-t or Laplace priors with at most one learned scale.
// For the Gaussian family it equals multiple_regression.stan, weak_regression.stan or
// ridge_regression.stan. docs/inference.md derives what follows, under "Whitening".
//
// The coefficients theta are alpha, which lambda does not shrink, and then beta. Were the
// likelihood and the prior both normal, then given sigma and lambda
//
//   beta  = prior_mean + lambda * prior_sd .* xi,   V' xi ~ normal(xi_mean, xi_sd),
//   alpha ~ normal(alpha_estimate - alpha_on_beta * beta, sigma * alpha_root),
//
// where xi is standard normal a priori, and stays so outside the span of V. NUTS moves z and
// z_alpha, the standard scores of these normals. The true likelihood and prior are then evaluated
// at theta, so the approximation decides only how round the posterior looks.
functions {
  #include include/distributions.stan
  #include include/scalars.stan
  #include include/adjustments.stan
  #include include/links.stan
  #include include/families.stan
  #include include/fused.stan
  #include include/tails.stan
  #include include/rows.stan
}
data {
  #include include/parameters_data.stan
  #include include/adjustments_data.stan
  #include include/rows_data.stan
  vector[N * n_etas] shift; // the offset
  int<lower=0, upper=K> A; // the length of alpha
  vector[A] alpha_estimate;
  matrix[A, K - A] alpha_on_beta;
  matrix[A, A] alpha_root;

  // With the singular value decomposition U diag(d) V' of X * diag(prior_sd), the data say that
  // u ~ normal(lambda * d .* (V' * xi), sigma).
  vector[K - A] prior_mean;
  vector[K - A] prior_sd;
  int<lower=1, upper=K - A> n_axes;
  matrix[K - A, n_axes] V;
  vector[n_axes] d;
  vector[n_axes] u;
}
transformed data {
  #include include/kinds_transformed_data.stan
  #include include/rows_transformed_data.stan
  int P = K - A;
  vector[n_axes] d_squared = square(d);
  vector[n_axes] d_times_u = d .* u;
  matrix[P, n_axes] scaled_V = diag_pre_multiply(prior_sd, V);
  vector[K] inverse_scale = inv(scale);
  vector[K] t_at_zero = -location ./ scale;
}
parameters {
  vector[H] v;
  vector[A] z_alpha;
  vector[P] z;
}
transformed parameters {
  vector[H] free = curve_jacobian(v, knots, knot_values, knot_slopes, linear_map, increasing);
  vector[H] scalars = bounded_jacobian(free, lower_bound, upper_bound);
  vector[K] theta;
  {
    real sigma = scalar_or_one(scalars, sigma_index);
    real lambda = scalar_or_one(scalars, lambda_index);
    vector[n_axes] xi_sd = inv_sqrt(fma(d_squared, square(lambda / sigma), 1));
    vector[n_axes] score = d_times_u * (lambda / square(sigma)); // xi_mean is xi_sd^2 .* score
    vector[P] deviation; // prior_sd .* xi
    if (n_axes == P) {
      deviation = scaled_V * (xi_sd .* fma(xi_sd, score, z));
    } else {
      deviation = prior_sd .* z + scaled_V * (square(xi_sd) .* score + (xi_sd - 1) .* (V' * z));
    }
    vector[P] beta = fma(deviation, lambda, prior_mean);
    if (A > 0) {
      theta = append_row(alpha_estimate - alpha_on_beta * beta + sigma * (alpha_root * z_alpha), beta);
    } else {
      theta = beta;
    }
    jacobian += sum(log(xi_sd)) + P * log(lambda) + A * log(sigma);
  }
  #include include/adjustments_parameters.stan
}
model {
  vector[K] t = fma(theta, inverse_scale, t_at_zero); // (theta - location) ./ scale
  if (lambda_index) {
    t[(A + 1) : K] = t[(A + 1) : K] / scalars[lambda_index];
    target += -P * log(scalars[lambda_index]);
  }
  target += coefficients_log_prior(t, df, student, gauss, laplace);
  #include include/scalars_model.stan
  #include include/rows_model.stan
}
