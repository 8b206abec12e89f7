// What wraps a family: censoring, and extra zeros.
int NO_EXTRA_ZEROS() { return 0; }
int ZERO_INFLATED() { return 1; }
int HURDLE() { return 2; }

int is_count(int family) {
  return family == POISSON() || family == NEGATIVE_BINOMIAL();
}

// The logarithm of a count family's own chance of zero.
vector log_chance_of_zero(int family, data vector y, vector eta, matrix own) {
  if (family == POISSON()) {
    return -exp(fmin(eta, 300)); // the chance is 0 long before, and exp would overflow
  }
  vector[rows(own)] log_phi = col(own, PHI());
  return by_row(-exp(log_phi), y) .* log1p_exp(eta - by_row(log_phi, y));
}

// Each row's log likelihood, in a run of rows that are all of one kind: censored on one `side`, or
// extra zeros, or neither.
vector run_log_likelihoods(int family, int extra_zeros, int side, data vector y, data vector trials,
                           int link, vector eta, matrix own) {
  if (side) {
    vector[rows(y)] log_p;
    for (n in 1 : rows(y)) {
      log_p[n] = log_tail(family, y[n], side, link, eta[n], own[rows(own) == 1 ? 1 : n]);
    }
    return log_p;
  } else if (extra_zeros == NO_EXTRA_ZEROS()) {
    return log_densities(family, y, trials, link, eta, own);
  }
  vector[rows(own)] log_odds = col(own, ZERO());
  if (y[1] == 0 && extra_zeros == HURDLE()) {
    return by_row(log_inv_logit(log_odds), y);
  } else if (y[1] == 0) {
    return by_row(log_inv_logit(log_odds), y)
           + log1p_exp(log_chance_of_zero(family, y, eta, own) - by_row(log_odds, y));
  }
  vector[rows(y)] log_p = log_densities(family, y, trials, link, eta, own)
                          + by_row(log_inv_logit(-log_odds), y);
  if (extra_zeros == HURDLE() && is_count(family)) {
    return log_p - log1m_exp(log_chance_of_zero(family, y, eta, own));
  }
  return log_p;
}

// The weighted sum over the runs. See rows_data.stan.
real log_likelihood(int family, int link, int extra_zeros, data vector y, data vector trials,
                    data vector weight, data array[] int run_end, data array[] int run_side,
                    data matrix X, vector shift, vector theta, matrix own) {
  vector[rows(X)] eta = shift + X * theta;
  int n_etas = rows(X) %/% rows(y);
  real total = 0;
  int first = 1;
  for (run in 1 : size(run_end)) {
    int last = run_end[run];
    int n = last - first + 1;
    vector[n * n_etas] run_eta = segment(eta, (first - 1) * n_etas + 1, n * n_etas);
    matrix[rows(own) == 1 ? 1 : n, cols(own)] run_own = own[(rows(own) == 1 ? 1 : first) : (rows(own) == 1 ? 1 : last)];
    total += dot_product(weight[first : last],
                         run_log_likelihoods(family, extra_zeros, run_side[run], y[first : last],
                                             trials[first : last], link, run_eta, run_own));
    first = last + 1;
  }
  return total;
}

real surrogate_log_likelihood(data matrix surrogate, vector theta, vector free) {
  return -0.5 * dot_self(surrogate * append_row(append_row(theta, free), 1));
}

// The matrix `own` of families.stan. A parameter that the model lacks is zero, so sigma is then 1.
matrix own_parameters(int n_rows, vector free, data array[] int constant_code,
                      data array[] int constant_index, data array[] int predicted_code,
                      data array[] matrix predicted_X, int n_cuts, data array[] int gap_index) {
  matrix[n_rows, FIRST_CUT() - 1 + n_cuts] own = rep_matrix(0, n_rows, FIRST_CUT() - 1 + n_cuts);
  for (p in 1 : size(constant_code)) {
    own[ : , constant_code[p]] = rep_vector(free[constant_index[p]], n_rows);
  }
  for (p in 1 : size(predicted_code)) {
    if (rows(predicted_X[p]) > 0) {
      own[ : , predicted_code[p]] = predicted_X[p] * free;
    }
  }
  if (n_cuts) {
    vector[n_cuts] cuts = cumulative_sum(append_row(0, exp(free[gap_index])));
    own[1, FIRST_CUT() : ] = (cuts - mean(cuts))';
  }
  return own;
}

// Shares that are flat Dirichlet are the gaps between sorted uniforms. So the cuts, seen from the
// intercept, are sorted draws from the link's distribution.
real cuts_log_prior(int link, matrix own, real intercept) {
  real log_prior = 0;
  for (k in FIRST_CUT() : cols(own)) {
    log_prior += log_slope_of_inverse_link(link, own[1, k] - intercept);
  }
  return log_prior;
}
