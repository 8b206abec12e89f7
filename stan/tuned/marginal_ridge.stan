// Equals ridge_regression.stan for centred X, with beta integrated out. docs/inference.md derives
// it, under "Integrating the coefficients out".
//
// With X = U diag(d) V', each element of u = U' y is normal(0, sqrt(d^2 lambda^2 + sigma^2)), and
// the rest of y has the sum of squares rss. The intercept, if there is one, is
// alpha = alpha_estimate + sigma * alpha_root * z_alpha.
// beta is drawn afterwards from its exact conditional normal.
functions {
  #include include/distributions.stan
  #include include/scalars.stan
}
data {
  #include include/parameters_data.stan
  int<lower=0, upper=1> A; // the length of alpha
  vector[A] alpha_estimate;
  matrix[A, A] alpha_root;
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
  vector[H] scalars = bounded_jacobian(free, lower_bound, upper_bound);
  vector[A] alpha = alpha_estimate + z_alpha .* diagonal(alpha_root) * scalars[sigma_index];
  jacobian += A * free[sigma_index];
}
model {
  real sigma = scalars[sigma_index];
  vector[n_axes] inflation = 1 + d_squared * square(scalar_or_one(scalars, lambda_index) / sigma);
  alpha ~ student_t(df[1 : A], location[1 : A], scale[1 : A]);
  #include include/scalars_model.stan
  target += -n_observations * free[sigma_index] - 0.5 * dot_self(z_alpha) - 0.5 * sum(log(inflation))
            - 0.5 * (sum(u_squared ./ inflation) + rss) / square(sigma);
}
