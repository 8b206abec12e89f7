// The Gaussian family under the horseshoe, or under Student-t priors that the data contradict, with
// the coefficients integrated out. With Student-t(3, 0, 10) priors it equals weak_regression.stan.
//
// Given its scale s, each coefficient is normal. The data enter as u = A (theta - location) + noise,
// with covariance sigma^2 B B', and the remaining sum of squares rss. Either A or B is the identity,
// and F is the other: B where least squares has a stable solution, which saves a matrix product.
functions {
  #include include/priors.stan
  #include include/scale_mixture.stan

  // The Cholesky factor of the covariance of u / sigma, from ratio = s / sigma.
  matrix marginal_factor(vector ratio, data matrix F, data matrix FFt, int solved) {
    if (solved) {
      return cholesky_decompose(add_diag(FFt, square(ratio)));
    }
    // Stan's check of symmetry is absolute, so rounding alone would reject every small sigma.
    matrix[rows(F), rows(F)] product = tcrossprod(diag_post_multiply(F, ratio));
    return cholesky_decompose(add_diag(symmetrize_from_lower_tri(product), 1));
  }
}
data {
  #include include/priors_data.stan
  vector[K] local_start;
  int<lower=0, upper=K> guided;
  int<lower=0, upper=1> solved;
  int<lower=1> R;
  matrix[R, K] F;
  vector[R] u;
  real<lower=0> rss;
  real<lower=0> total; // the number of observations
}
transformed data {
  array[size(indices_of(kind, 1))] int student = indices_of(kind, 1);
  array[size(indices_of(kind, 2))] int gauss = indices_of(kind, 2);
  array[size(indices_of(kind, 4))] int horseshoe = indices_of(kind, 4);
  matrix[R, R] FFt = symmetrize_from_lower_tri(tcrossprod(F));
}
parameters {
  vector[H] v;
  vector[K] z_local;
}
transformed parameters {
  vector[H] free = curve_jacobian(v, knots, values, slopes, across, rise);
  vector[H] scalars = bounded_jacobian(free, least);
}
model {
  real sigma = scalars[1];
  vector[K] local = local_start + z_local;
  vector[K] s = mixture_scales(local, scalars, sigma, scale, student, horseshoe, guided);
  matrix[R, R] L = marginal_factor(s / sigma, F, FFt, solved);
  target += local_log_prior(local, df, student, gauss, horseshoe);
  target += scalars_log_prior(scalars, free, least, scalar_kind, scalar_args);
  target += -total * free[1] - sum(log(diagonal(L)))
            - 0.5 * (dot_self(mdivide_left_tri_low(L, u)) + rss) / square(sigma);
}
generated quantities {
  // An exact conditional draw (Bhattacharya, Chakraborty and Mallick 2016): draw theta and u from
  // the prior, then correct theta by the gap between that u and the real one.
  vector[K] theta;
  {
    real sigma = scalars[1];
    vector[K] s = mixture_scales(local_start + z_local, scalars, sigma, scale, student, horseshoe, guided);
    matrix[R, R] L = marginal_factor(s / sigma, F, FFt, solved);
    vector[K] guess = to_vector(normal_rng(0, s));
    vector[R] error = to_vector(normal_rng(zeros_vector(R), sigma));
    vector[R] gap = solved ? u - guess - F * error : u - F * guess - error;
    vector[R] pull = mdivide_right_tri_low(mdivide_left_tri_low(L, gap)', L)';
    theta = location + guess + square(s / sigma) .* (solved ? pull : F' * pull);
  }
}
