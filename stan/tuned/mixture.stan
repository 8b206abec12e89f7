// Every family, under the horseshoe or under Student-t priors that the data contradict. With the
// Gaussian family and Student-t(3, 0, 10) priors it equals weak_regression.stan.
//
// Given its scale s, each coefficient is normal. Change of variables: z is theta standardised by
// the normal that it would follow if the log likelihood were quadratic, with curvature
// G / sigma^2 and slope g / sigma^2 at `location`. That costs a Cholesky factor, so a large model
// passes no G, and z is then theta standardised by its prior: the non-centred form.
functions {
  #include include/priors.stan
  #include include/families.stan
  #include include/scale_mixture.stan
}
data {
  #include include/priors_data.stan
  #include include/rows_data.stan
  vector[K] local_start;
  int<lower=0, upper=K> guided;
  int<lower=0, upper=K> W; // K or 0
  matrix[W, W] G;
  vector[W] g;
  // In the non-centred form, the intercept is level + spread * z, since the data dominate it.
  int<lower=0, upper=1> I;
  vector[I] level;
  vector[I] spread;
}
transformed data {
  array[size(indices_of(kind, 1))] int student = indices_of(kind, 1);
  array[size(indices_of(kind, 2))] int gauss = indices_of(kind, 2);
  array[size(indices_of(kind, 4))] int horseshoe = indices_of(kind, 4);
}
parameters {
  vector[H] v;
  vector[K] z_local;
  vector[K] z;
}
transformed parameters {
  vector[H] free = curve_jacobian(v, knots, values, slopes, across, rise);
  vector[H] scalars = bounded_jacobian(free, least);
  vector[K] s;
  vector[K] theta;
  {
    real sigma = noise ? scalars[noise] : 1;
    s = mixture_scales(local_start + z_local, scalars, sigma, scale, student, horseshoe, guided);
    if (W > 0) {
      matrix[K, K] L = cholesky_decompose(add_diag(G, square(sigma ./ s)));
      theta = location + mdivide_right_tri_low((mdivide_left_tri_low(L, g) + sigma * z)', L)';
      jacobian += K * log(sigma) - sum(log(diagonal(L)));
    } else {
      theta = location + s .* z;
      theta[1 : I] = level + sigma * spread .* z[1 : I];
      jacobian += sum(log(s[(I + 1) : K])) + I * log(sigma);
    }
  }
}
model {
  theta ~ normal(location, s);
  target += local_log_prior(local_start + z_local, df, student, gauss, horseshoe);
  target += scalars_log_prior(scalars, free, least, scalar_kind, scalar_args);
  y ~ weighted(count, trials, family, noise, X, shift, theta, scalars, run_end, run_weight);
  if (noise) {
    target += -folded * free[noise];
  }
}
