// Every family, under priors with at most one learned scale. For the Gaussian family it equals
// multiple_regression.stan, weak_regression.stan or ridge_regression.stan.
//
// Change of variables: were likelihood and prior both normal, beta given sigma and lambda would be
// normal, with independent components along the columns of V. z is beta standardised by that
// normal. The true likelihood and prior are then evaluated at beta.
functions {
  #include include/priors.stan
  #include include/families.stan
}
data {
  #include include/priors_data.stan
  #include include/rows_data.stan
  int<lower=0, upper=1> learned; // the last scalar, lambda, multiplies the scale of beta
  int<lower=0, upper=1> I; // the intercept is whitened apart from beta

  // The normal approximations: beta = centre + lambda * reach .* unit, unit ~ normal(0, 1),
  // u ~ normal(lambda * d .* (V' * unit), sigma), and alpha ~ normal(level - shear * beta, sigma * spread).
  vector[K - I] centre;
  vector[K - I] reach;
  int<lower=1, upper=K - I> R;
  matrix[K - I, R] V;
  vector[R] d;
  vector[R] u;
  vector[I] level;
  matrix[I, K - I] shear;
  vector[I] spread;
}
transformed data {
  int P = K - I;
  array[size(indices_of(kind, 1))] int student = indices_of(kind, 1);
  array[size(indices_of(kind, 2))] int gauss = indices_of(kind, 2);
  array[size(indices_of(kind, 3))] int laplace = indices_of(kind, 3);
  vector[R] d2 = square(d);
  vector[R] du = d .* u;
  matrix[P, R] reach_V = diag_pre_multiply(reach, V);
  vector[K] t_slope = inv(scale);
  vector[K] t_start = -location ./ scale;
}
parameters {
  vector[H] v;
  vector[I] z_alpha;
  vector[P] z;
}
transformed parameters {
  vector[H] free = curve_jacobian(v, knots, values, slopes, across, rise);
  vector[H] scalars = bounded_jacobian(free, least);
  vector[K] theta;
  {
    real sigma = noise ? scalars[noise] : 1;
    real lambda = learned ? scalars[H] : 1;
    vector[R] shrink = inv_sqrt(fma(d2, square(lambda / sigma), 1));
    vector[R] pull = du * (lambda / square(sigma));
    vector[P] deviation; // reach .* unit
    if (R == P) {
      deviation = reach_V * (shrink .* fma(shrink, pull, z));
    } else {
      // The data say nothing outside the span of V, where z passes through unchanged.
      deviation = reach .* z + reach_V * (square(shrink) .* pull + (shrink - 1) .* (V' * z));
    }
    vector[P] beta = fma(deviation, lambda, centre);
    if (I) {
      theta = append_row(level - shear * beta + sigma * spread .* z_alpha, beta);
    } else {
      theta = beta;
    }
    jacobian += sum(log(shrink)) + P * log(lambda) + I * log(sigma);
  }
}
model {
  vector[K] t = fma(theta, t_slope, t_start); // (theta - location) ./ scale
  if (learned) {
    t[(I + 1) : K] = t[(I + 1) : K] / scalars[H];
    target += -P * log(scalars[H]);
  }
  target += coefficients_log_prior(t, df, student, gauss, laplace);
  target += scalars_log_prior(scalars, free, least, scalar_kind, scalar_args);
  y ~ weighted(count, trials, family, noise, X, shift, theta, scalars, run_end, run_weight);
  if (noise) {
    target += -folded * free[noise];
  }
}
