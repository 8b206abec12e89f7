// Any family, under the horseshoe, under R2D2, or under Student-t priors that the data contradict.
// With the Gaussian family and Student-t(3, 0, 10) priors it equals weak_regression.stan.
// docs/inference.md derives what follows, under "Scale mixtures".
//
// Given the local scales, theta ~ normal(location, prior_sd). Were the log likelihood quadratic,
// with curvature gram / sigma^2 and gradient score / sigma^2 at `location`, theta would be normal
// a posteriori too. NUTS moves z, its standard score. That costs a Cholesky factor, so a large
// model passes no curvature, and z is then the standard score under the prior: the non-centred form.
functions {
  #include include/distributions.stan
  #include include/scalars.stan
  #include include/adjustments.stan
  #include include/links.stan
  #include include/families.stan
  #include include/fused.stan
  #include include/tails.stan
  #include include/rows.stan
  #include include/scale_mixture.stan
}
data {
  #include include/parameters_data.stan
  #include include/adjustments_data.stan
  #include include/rows_data.stan
  vector[N * n_etas] shift; // the offset
  vector[K] local_start;
  int<lower=0, upper=K> guided;
  int<lower=0, upper=1> whiten;
  matrix[whiten * K, whiten * K] gram;
  vector[whiten * K] score;
  // In the non-centred form the data dominate the first A coefficients, which are not shrunk.
  // They are alpha_estimate + sigma * alpha_root * z.
  int<lower=0, upper=K> A;
  vector[A] alpha_estimate;
  matrix[A, A] alpha_root;
}
transformed data {
  #include include/kinds_transformed_data.stan
  #include include/rows_transformed_data.stan
  array[K - size(flat)] int proper = append_array(append_array(student, gauss), locally_scaled);
}
parameters {
  vector[H] v;
  vector[K] z_local;
  vector[K] z;
}
transformed parameters {
  vector[H] free = curve_jacobian(v, knots, knot_values, knot_slopes, linear_map, increasing);
  vector[H] scalars = bounded_jacobian(free, lower_bound, upper_bound);
  vector[K] prior_sd = conditional_prior_sd(local_start + z_local, scalars, free, scale, student,
                                            locally_scaled, guided, unit_index, tau_index,
                                            slab_index, r2_index, guided_scale_index);
  vector[K] theta;
  {
    real sigma = scalar_or_one(scalars, sigma_index);
    if (whiten) {
      matrix[K, K] L = cholesky_decompose(add_diag(gram, square(sigma ./ prior_sd)));
      theta = location + mdivide_right_tri_low((mdivide_left_tri_low(L, score) + sigma * z)', L)';
      jacobian += K * log(sigma) - sum(log(diagonal(L)));
    } else {
      theta = location + prior_sd .* z;
      if (A > 0) {
        theta[1 : A] = alpha_estimate + sigma * (alpha_root * z[1 : A]);
      }
      jacobian += sum(log(prior_sd[(A + 1) : K])) + A * log(sigma);
    }
  }
  #include include/adjustments_parameters.stan
}
model {
  theta[proper] ~ normal(location[proper], prior_sd[proper]);
  target += local_log_prior(local_start + z_local, df, student, unmixed, locally_scaled, r2_index,
                            concentration);
  #include include/scalars_model.stan
  #include include/rows_model.stan
}
