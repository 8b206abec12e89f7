// Equals ridge_regression.stan for centred X, with beta integrated out.
//
// With X = U diag(d) V', each element of u = U' y is normal(0, sqrt(d^2 lambda^2 + sigma^2)), and
// the rest of y has the sum of squares rss. alpha = level + sigma * z_alpha / sqrt(total).
// beta is drawn afterwards from its exact conditional normal.
functions {
  #include include/priors.stan
}
data {
  #include include/priors_data.stan
  int<lower=0, upper=1> I;
  real level;
  int<lower=1> R;
  vector[R] d;
  vector[R] u;
  real<lower=0> rss;
  real<lower=0> total; // the number of observations
}
transformed data {
  vector[R] d2 = square(d);
  vector[R] u2 = square(u);
}
parameters {
  vector[H] v;
  vector[I] z_alpha;
}
transformed parameters {
  vector[H] free = curve_jacobian(v, knots, values, slopes, across, rise);
  vector[H] scalars = bounded_jacobian(free, least); // sigma, lambda
  vector[I] alpha = level + z_alpha * (scalars[1] / sqrt(total));
  jacobian += I * free[1];
}
model {
  vector[R] inflation = 1 + d2 * square(scalars[2] / scalars[1]);
  alpha ~ student_t(df[1 : I], location[1 : I], scale[1 : I]);
  target += scalars_log_prior(scalars, free, least, scalar_kind, scalar_args);
  target += -total * free[1] - 0.5 * dot_self(z_alpha) - 0.5 * sum(log(inflation))
            - 0.5 * (sum(u2 ./ inflation) + rss) / square(scalars[1]);
}
