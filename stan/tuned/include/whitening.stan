// From z, which NUTS moves, to theta. Were the likelihood and the priors normal, theta would be normal
// given the hyperparameters, and z is its standard score. The true densities are then evaluated at
// theta, so this decides only how round the posterior looks. docs/inference.md derives the three forms,
// under "Whitening".
int ALONG_AXES() { return 1; }
int FACTORISED() { return 2; }
int FROZEN() { return 3; }

// theta is alpha, which has no learned scale, and then beta:
//
//   beta  = prior_mean + scales .* prior_sd .* xi,   V' xi ~ normal(xi_mean, xi_sd),
//   alpha ~ normal(alpha_estimate - alpha_on_beta * beta, sigma * alpha_root).
//
// xi is standard normal a priori, and stays so outside the span of V. `axes` is prior_sd .* V. Without
// any, this is the non-centred form. With some, all the scales are lambda. The caller adds their
// share of the Jacobian.
vector along_axes_jacobian(vector z, real sigma, real lambda, vector scales,
                           data vector alpha_estimate, data matrix alpha_on_beta, data matrix alpha_root,
                           data vector prior_mean, data vector prior_sd, data matrix axes,
                           data vector d_squared, data vector d_times_u) {
  int A = rows(alpha_estimate);
  int P = rows(prior_sd);
  vector[P] z_beta = tail(z, P);
  vector[P] deviation; // prior_sd .* xi
  vector[cols(axes)] xi_sd = inv_sqrt(fma(d_squared, square(lambda / sigma), 1));
  vector[cols(axes)] score = d_times_u * (lambda / square(sigma)); // xi_mean is xi_sd^2 .* score
  if (cols(axes) == P) {
    deviation = axes * (xi_sd .* fma(xi_sd, score, z_beta));
  } else {
    deviation = prior_sd .* z_beta;
    if (cols(axes) > 0) {
      vector[cols(axes)] along = ((z_beta ./ prior_sd)' * axes)';
      deviation += axes * (xi_sd .* fma(xi_sd, score, along) - along);
    }
  }
  vector[P] of_beta = tail(scales, P);
  vector[P] beta = fma(deviation, of_beta, prior_mean);
  jacobian += sum(log(xi_sd)) + A * log(sigma);
  if (A == 0) {
    return beta;
  }
  vector[A] z_alpha = head(z, A);
  return append_row(alpha_estimate - alpha_on_beta * beta + sigma * (alpha_root * z_alpha), beta);
}

// theta less its locations, by a Cholesky factor at every gradient. The log likelihood of that has
// the curvature and the gradient [A b] / sigma^2, and `equations` is [A b].
vector factorised_jacobian(vector z, real sigma, vector prior_sd, matrix equations) {
  int K = rows(z);
  matrix[K, K] curvature = equations[ : , 1 : K];
  vector[K] gradient = col(equations, K + 1);
  matrix[K, K] L = cholesky_decompose(add_diag(symmetrize_from_lower_tri(curvature),
                                               square(sigma ./ prior_sd)));
  vector[K] diagonal_of_L = diagonal(L);
  jacobian += K * log(sigma) - sum(log(diagonal_of_L));
  return mdivide_right_tri_low((mdivide_left_tri_low(L, gradient) + sigma * z)', L)';
}

// The same is normal(centre, sigma * root) at the estimated scales. Away from there, each coefficient
// follows its own prior scale as if it were alone.
vector frozen_jacobian(vector z, real sigma, vector prior_sd, int follows_scales, data vector centre,
                       data matrix root, data vector information, data vector precision) {
  vector[rows(z)] deviation = root * (sigma * z);
  jacobian += rows(z) * log(sigma);
  if (!follows_scales) {
    return centre + deviation;
  }
  vector[rows(z)] shrinkage = inv_sqrt((information + square(sigma ./ prior_sd)) ./ precision);
  jacobian += sum(log(shrinkage));
  return shrinkage .* fma(shrinkage, centre, deviation);
}

// The coefficients that have bounds are moved, by an affine map, to where the bounds leave their
// posterior, and are bent to stay inside. The other coefficients follow that move. Only the bending
// has a Jacobian that varies.
//
// After them come each monotonic term's total and log ratios, which give its steps. The shares' flat prior
// is stated for the shares, so their product is the Jacobian.
vector within_bounds_jacobian(vector theta, data array[] int bounded, data vector low, data vector high,
                              data vector width, data array[] int steps_end, data vector shift,
                              data matrix map, data matrix theta_on_bounded) {
  vector[size(bounded)] before = theta[bounded];
  vector[size(bounded)] x = shift + map * before;
  vector[size(bounded)] inside;
  for (b in 1 : rows(low)) {
    if (is_inf(low[b])) {
      inside[b] = high[b] - width[b] * log1p_exp((high[b] - x[b]) / width[b]);
    } else {
      inside[b] = low[b] + width[b] * log1p_exp((x[b] - low[b]) / width[b]);
      jacobian += log_inv_logit((x[b] - low[b]) / width[b]);
      if (!is_inf(high[b])) {
        inside[b] -= width[b] * log1p_exp((x[b] - high[b]) / width[b]);
      }
    }
    if (!is_inf(high[b])) {
      jacobian += log_inv_logit((high[b] - x[b]) / width[b]);
    }
  }
  int first = rows(low) + 1;
  for (last in steps_end) {
    real log_sum = 0;
    for (b in (first + 1) : last) {
      log_sum = log_sum_exp(log_sum, x[b]);
    }
    for (b in first : last) {
      real log_share = b < last ? x[b + 1] - log_sum : -log_sum;
      inside[b] = x[first] * exp(log_share);
      jacobian += log_share;
    }
    first = last + 1;
  }
  vector[rows(theta)] moved = theta + theta_on_bounded * (inside - before);
  moved[bounded] = inside;
  return moved;
}
