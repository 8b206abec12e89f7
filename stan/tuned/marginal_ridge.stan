// Equals ridge_regression.stan for centred X, with beta integrated out. docs/inference.md derives
// it, under "Integrating the coefficients out".
//
// With X = U diag(d) V', each element of u = U' y is normal(0, sqrt(d^2 lambda^2 + sigma^2)), and
// the rest of y has the sum of squares rss. The intercept, if there is one, is
// alpha = alpha_estimate + sigma * alpha_root * z_alpha.
// beta is drawn afterwards from its exact conditional normal.
functions {
  #include include/hyperparameters.stan
}
data {
  #include include/hyperparameters_data.stan
  int<lower=0, upper=1> A; // the length of alpha
  vector[A] alpha_estimate;
  vector[A] alpha_root;
  vector[A] alpha_df; // of its Student-t prior
  vector[A] alpha_location;
  vector[A] alpha_scale;
  int<lower=1> n_axes;
  vector[n_axes] d;
  vector[n_axes] u;
  real<lower=0> rss;
  real<lower=0> n_observations;
}
transformed data {
  vector[n_axes] d_squared = square(d);
  vector[n_axes] u_squared = square(u);
}
parameters {
  vector[H] v;
  vector[A] z_alpha;
}
transformed parameters {
  vector[H] free = curve_jacobian(v, knots, knot_values, knot_slopes, linear_map, increasing);
  vector[H] hyperparameters = constrained_jacobian(free, lower_bound, upper_bound, sd_unit);
  vector[A] alpha = alpha_estimate + z_alpha .* alpha_root * hyperparameters[sigma_index];
  jacobian += A * free[sigma_index];
}
model {
  real sigma = hyperparameters[sigma_index];
  vector[n_axes] inflation = 1 + d_squared * square(or_one(hyperparameters, lambda_index) / sigma);
  for (a in 1 : A) {
    target += -0.5 * (alpha_df[a] + 1) * log1p(square((alpha[a] - alpha_location[a]) / alpha_scale[a]) / alpha_df[a]);
  }
  target += hyperparameters_log_prior(hyperparameters, free, lower_bound, upper_bound, sd_unit, prior_kind,
                                      prior_argument);
  target += -n_observations * free[sigma_index] - 0.5 * dot_self(z_alpha) - 0.5 * sum(log(inflation))
            - 0.5 * (sum(u_squared ./ inflation) + rss) / square(sigma);
}
