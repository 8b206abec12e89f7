// Some families of families.stan again, by the functions of Stan's own that take all the rows in one
// call. They are two or three times as fast, and serve where every row is an exact outcome of the
// same weight, under the default link, and the family's parameters have no formula.
real fused_lpdf(data vector y, int family, data array[] int count, data array[] int trials,
                data matrix X, vector shift, vector theta, matrix aux_rows) {
  row_vector[cols(aux_rows)] aux = aux_rows[1];
  if (family == STUDENT_T()) {
    return student_t_lupdf(y | 1 + exp(aux[NU()]), shift + X * theta, exp(aux[SIGMA()]));
  } else if (family == SKEW_NORMAL()) {
    real standard_mean = skew_normal_mean(aux[SKEW()]);
    real omega = exp(aux[SIGMA()]) / sqrt(1 - square(standard_mean));
    return skew_normal_lupdf(y | shift + X * theta - omega * standard_mean, omega, aux[SKEW()]);
  } else if (family == BERNOULLI()) {
    return bernoulli_logit_glm_lupmf(count | X, shift, theta);
  } else if (family == BINOMIAL()) {
    return binomial_logit_glm_lupmf(count | trials, X, shift, theta);
  } else if (family == POISSON()) {
    return poisson_log_glm_lupmf(count | X, shift, theta);
  } else if (family == NEGATIVE_BINOMIAL()) {
    real phi = exp(aux[PHI()]);
    // The fast form subtracts two log gammas of phi, which leaves only noise when phi is huge.
    if (phi > 1e5) {
      vector[rows(y)] eta = shift + X * theta;
      return sum(negative_binomial_family(y, y, LOG_LINK(), eta, aux_rows));
    }
    return neg_binomial_2_log_glm_lpmf(count | X, shift, theta, phi);
  }
  fatal_error("no fused density for family ", family);
}
