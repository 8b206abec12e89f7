// The Gaussian family under the horseshoe, under R2D2, or under Student-t priors that the data
// contradict, with the coefficients integrated out. With Student-t(3, 0, 10) priors it equals
// weak_regression.stan. docs/inference.md derives it, under "Integrating the coefficients out".
//
// Given the local scales, theta ~ normal(location, prior_sd). The rows enter only through the
// residual sum of squares rss and a vector u, in one of two forms:
//
//   as a regression:   u = F (theta - location) + sigma * noise, with F the R of X = QR;
//   as an estimate:    u = (theta - location) + sigma * F * noise, with F the inverse of R.
//
// Either way u is normal around zero once theta is integrated out. The second form saves a matrix
// product, and is used where least squares has a stable solution.
functions {
  #include include/hyperparameters.stan
  #include include/links.stan
  #include include/priors.stan

  // The Cholesky factor of the covariance of u / sigma, from ratio = prior_sd / sigma.
  matrix marginal_root(vector ratio, data matrix F, data matrix FFt, int as_estimate) {
    if (as_estimate) {
      return cholesky_decompose(add_diag(FFt, square(ratio)));
    }
    // Stan's check of symmetry is absolute, so rounding alone would reject every small sigma.
    matrix[rows(F), rows(F)] product = tcrossprod(diag_post_multiply(F, ratio));
    return cholesky_decompose(add_diag(symmetrize_from_lower_tri(product), 1));
  }
}
data {
  #include include/hyperparameters_data.stan
  #include include/priors_data.stan
  int<lower=0, upper=1> as_estimate;
  int<lower=1> N;
  matrix[N, K] F;
  vector[N] u;
  real<lower=0> rss;
  real<lower=0> n_observations;
}
transformed data {
  matrix[N, N] FFt = symmetrize_from_lower_tri(tcrossprod(F));
}
parameters {
  vector[H] v;
  vector[rows(local_start)] z_local;
}
transformed parameters {
  vector[H] free = curve_jacobian(v, knots, knot_values, knot_slopes, linear_map, increasing);
  vector[H] hyperparameters = constrained_jacobian(free, lower_bound, upper_bound, sd_unit);
}
model {
  real sigma = hyperparameters[sigma_index];
  vector[rows(z_local)] local = local_start + z_local;
  vector[K] prior_sd = scale .* learned_scales(local, hyperparameters, free, scale_index, mixed,
                                               locally_scaled, unit_index, tau_index, slab_index, r2_index);
  matrix[N, N] L = marginal_root(prior_sd / sigma, F, FFt, as_estimate);
  target += local_log_prior(local, mixed_df, r2_index, concentration);
  target += hyperparameters_log_prior(hyperparameters, free, lower_bound, upper_bound, sd_unit, prior_kind,
                                      prior_argument);
  target += -n_observations * free[sigma_index] - sum(log(diagonal(L)))
            - 0.5 * (dot_self(mdivide_left_tri_low(L, u)) + rss) / square(sigma);
}
generated quantities {
  // An exact conditional draw (Bhattacharya, Chakraborty and Mallick 2016): simulate theta and u
  // from the prior, then correct theta by the gap between that u and the real one.
  vector[K] theta;
  {
    real sigma = hyperparameters[sigma_index];
    vector[K] prior_sd = scale .* learned_scales(local_start + z_local, hyperparameters, free, scale_index,
        mixed, locally_scaled, unit_index, tau_index, slab_index, r2_index);
    matrix[N, N] L = marginal_root(prior_sd / sigma, F, FFt, as_estimate);
    vector[K] prior_draw = to_vector(normal_rng(0, prior_sd));
    vector[N] noise = to_vector(normal_rng(zeros_vector(N), sigma));
    vector[N] gap = as_estimate ? u - prior_draw - F * noise : u - F * prior_draw - noise;
    vector[N] weighted_gap = mdivide_right_tri_low(mdivide_left_tri_low(L, gap)', L)';
    theta = location + prior_draw
            + square(prior_sd / sigma) .* (as_estimate ? weighted_gap : F' * weighted_gap);
  }
}
