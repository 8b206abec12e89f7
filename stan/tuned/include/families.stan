// The log likelihood of the rows a to b, each of weight one. `family` is the `code` of a record in
// _model/families.py, and `own` holds that family's parameters in the record's order.
// A continuous family gets the linear predictor as eta. The others form it inside a _glm density.
real family_lpdf(data vector y, data array[] int count, data array[] int trials, int a, int b,
                 int family, data matrix X, data vector shift, vector theta, vector eta, vector own) {
  if (family == 1) {
    return -rows(y) * log(own[1]) - 0.5 * squared_distance(y, eta[a : b]) / square(own[1]);
  } else if (family == 2) {
    return student_t_lupdf(y | own[2], eta[a : b], own[1]);
  } else if (family == 3) {
    // Stan's location and scale, from the mean and the standard deviation.
    real lean = sqrt(2 / pi()) * own[2] / sqrt(1 + square(own[2]));
    real omega = own[1] / sqrt(1 - square(lean));
    return skew_normal_lupdf(y | eta[a : b] - omega * lean, omega, own[2]);
  } else if (family == 4) {
    return bernoulli_logit_glm_lupmf(count[a] | X, shift, theta);
  } else if (family == 5) {
    return binomial_logit_glm_lupmf(count[a : b] | trials[a : b], X, shift, theta);
  } else if (family == 6) {
    return poisson_log_glm_lupmf(count[a : b] | X, shift, theta);
  } else if (family == 7) {
    // The fast form subtracts two log gammas of phi, which leaves only noise when phi is huge.
    if (own[1] > 1e5) {
      return neg_binomial_2_log_lpmf(count[a : b] | shift + X * theta, own[1]);
    }
    return neg_binomial_2_log_glm_lpmf(count[a : b] | X, shift, theta, own[1]);
  }
  fatal_error("no density for family ", family);
}

// Rows come in runs of equal weight, and of equal outcome if it is binary. Each is one vectorised call.
// A continuous outcome comes with its offset already subtracted.
real weighted_lpdf(data vector y, data array[] int count, data array[] int trials, int family,
                   int continuous, data matrix X, data vector shift, vector theta, vector own,
                   data array[] int run_end, data vector run_weight) {
  // Outside the loop, because a product with a slice of X would copy the slice at every gradient.
  vector[continuous ? rows(y) : 0] eta;
  if (continuous) {
    eta = X * theta;
  }
  real total = 0;
  int a = 1;
  for (run in 1 : size(run_end)) {
    int b = run_end[run];
    total += run_weight[run]
             * family_lupdf(y[a : b] | count, trials, a, b, family, X[a : b], shift[a : b], theta, eta, own);
    a = b + 1;
  }
  return total;
}
