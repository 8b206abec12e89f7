// The families. Each has a code, a function, and a branch in family_lpdf. The codes are those of
// the records in _families/families.py, and a test holds the two lists together.
int GAUSSIAN() { return 1; }
int STUDENT_T() { return 2; }
int SKEW_NORMAL() { return 3; }
int BERNOULLI() { return 4; }
int BINOMIAL() { return 5; }
int POISSON() { return 6; }
int NEGATIVE_BINOMIAL() { return 7; }

// The families' own parameters, by their place in `own`.
int SIGMA() { return 1; }
int NU() { return 2; }
int SKEW() { return 3; }
int PHI() { return 4; }

// Every function has one signature, and gives the log likelihood of some rows, each of weight one,
// up to a constant. The linear predictor is shift + X * theta, and the function applies its link.
// `count` is y as integers, for a discrete outcome.

real gaussian_family_lpdf(data vector y, data array[] int count, data array[] int trials,
                          data matrix X, vector shift, vector theta, vector own) {
  return normal_id_glm_lupdf(y | X, shift, theta, own[SIGMA()]);
}

real student_t_family_lpdf(data vector y, data array[] int count, data array[] int trials,
                           data matrix X, vector shift, vector theta, vector own) {
  return student_t_lupdf(y - shift | own[NU()], X * theta, own[SIGMA()]);
}

// The linear predictor is the mean and sigma the SD. Stan wants the location and the scale omega.
real skew_normal_family_lpdf(data vector y, data array[] int count, data array[] int trials,
                             data matrix X, vector shift, vector theta, vector own) {
  real skew = own[SKEW()];
  real standard_mean = sqrt(2 / pi()) * skew / sqrt(1 + square(skew));
  real omega = own[SIGMA()] / sqrt(1 - square(standard_mean));
  return skew_normal_lupdf(y - shift | X * theta - omega * standard_mean, omega, skew);
}

real bernoulli_family_lpdf(data vector y, data array[] int count, data array[] int trials,
                           data matrix X, vector shift, vector theta, vector own) {
  return bernoulli_logit_glm_lupmf(count | X, shift, theta);
}

real binomial_family_lpdf(data vector y, data array[] int count, data array[] int trials,
                          data matrix X, vector shift, vector theta, vector own) {
  return binomial_logit_glm_lupmf(count | trials, X, shift, theta);
}

real poisson_family_lpdf(data vector y, data array[] int count, data array[] int trials,
                         data matrix X, vector shift, vector theta, vector own) {
  return poisson_log_glm_lupmf(count | X, shift, theta);
}

real negative_binomial_family_lpdf(data vector y, data array[] int count, data array[] int trials,
                                   data matrix X, vector shift, vector theta, vector own) {
  real phi = own[PHI()];
  // The fast form subtracts two log gammas of phi, which leaves only noise when phi is huge.
  if (phi > 1e5) {
    return neg_binomial_2_log_lpmf(count | shift + X * theta, phi);
  }
  return neg_binomial_2_log_glm_lpmf(count | X, shift, theta, phi);
}

real family_lpdf(data vector y, int family, data array[] int count, data array[] int trials,
                 data matrix X, vector shift, vector theta, vector own) {
  if (family == GAUSSIAN()) {
    return gaussian_family_lupdf(y | count, trials, X, shift, theta, own);
  } else if (family == STUDENT_T()) {
    return student_t_family_lupdf(y | count, trials, X, shift, theta, own);
  } else if (family == SKEW_NORMAL()) {
    return skew_normal_family_lupdf(y | count, trials, X, shift, theta, own);
  } else if (family == BERNOULLI()) {
    return bernoulli_family_lupdf(y | count, trials, X, shift, theta, own);
  } else if (family == BINOMIAL()) {
    return binomial_family_lupdf(y | count, trials, X, shift, theta, own);
  } else if (family == POISSON()) {
    return poisson_family_lupdf(y | count, trials, X, shift, theta, own);
  } else if (family == NEGATIVE_BINOMIAL()) {
    return negative_binomial_family_lupdf(y | count, trials, X, shift, theta, own);
  }
  fatal_error("no density for family ", family);
}
