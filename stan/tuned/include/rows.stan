// What wraps a family: censoring, and extra zeros.
int NO_EXTRA_ZEROS() { return 0; }
int ZERO_INFLATED() { return 1; }
int HURDLE() { return 2; }

int is_count(int family) {
  return family == POISSON() || family == NEGATIVE_BINOMIAL();
}

// The logarithm of a count family's own chance of zero.
vector log_chance_of_zero(int family, data vector y, vector eta, matrix aux) {
  if (family == POISSON()) {
    return -exp(fmin(eta, 300)); // the chance is 0 long before, and exp would overflow
  }
  vector[rows(aux)] log_phi = col(aux, PHI());
  return by_row(-exp(log_phi), y) .* log1p_exp(eta - by_row(log_phi, y));
}

// Each row's log likelihood, in a run of rows that are all of one kind: censored on one `side`, or
// extra zeros, or neither.
vector run_log_likelihoods(int family, int extra_zeros, int side, data vector y, data vector y_upper,
                           data vector trials, int link, data vector piece_width, vector eta, matrix aux) {
  if (side == 2) {
    return log_between(family, y, y_upper, link, piece_width, eta, aux);
  } else if (side) {
    return log_tails(family, y, side, link, piece_width, eta, aux);
  } else if (family == COX()) {
    return cox_rows(y, 1, piece_width, eta, aux);
  } else if (extra_zeros == NO_EXTRA_ZEROS()) {
    return log_densities(family, y, trials, link, eta, aux);
  }
  vector[rows(aux)] log_odds = col(aux, ZERO());
  if (y[1] == 0 && extra_zeros == HURDLE()) {
    return by_row(log_inv_logit(log_odds), y);
  } else if (y[1] == 0) {
    return by_row(log_inv_logit(log_odds), y)
           + log1p_exp(log_chance_of_zero(family, y, eta, aux) - by_row(log_odds, y));
  }
  vector[rows(y)] log_p = log_densities(family, y, trials, link, eta, aux)
                          + by_row(log_inv_logit(-log_odds), y);
  if (extra_zeros == HURDLE() && is_count(family)) {
    return log_p - log1m_exp(log_chance_of_zero(family, y, eta, aux));
  }
  return log_p;
}

vector rows_of(data vector x, int first, int last) {
  return x[first : last];
}

// The weighted sum over the runs, which any_family.stan describes.
real log_likelihood(int family, int link, int extra_zeros, data vector y, data vector y_upper,
                    data vector trials, data vector weight, data array[] int run_end, data array[] int run_side,
                    data vector piece_width, vector eta, matrix aux) {
  int n_targets = rows(eta) %/% rows(y);
  real total = 0;
  int first = 1;
  for (run in 1 : size(run_end)) {
    int last = run_end[run];
    int n = last - first + 1;
    vector[n * n_targets] run_eta = segment(eta, (first - 1) * n_targets + 1, n * n_targets);
    matrix[rows(aux) == 1 ? 1 : n, cols(aux)] run_aux
      = aux[(rows(aux) == 1 ? 1 : first) : (rows(aux) == 1 ? 1 : last)];
    total += dot_product(rows_of(weight, first, last),
                         run_log_likelihoods(family, extra_zeros, run_side[run], rows_of(y, first, last),
                                             rows_of(y_upper, first, rows(y_upper) ? last : 0),
                                             rows_of(trials, first, last), link, piece_width, run_eta, run_aux));
    first = last + 1;
  }
  return total;
}

// The matrix `aux` of families.stan, but for the parameters that have a formula. One that the model
// lacks is zero, so sigma is then 1.
matrix constant_parameters(int n_rows, vector free, data array[] int code, data array[] int index,
                           vector cuts) {
  real zero = 0;
  matrix[n_rows, FIRST_CUT() - 1 + rows(cuts)] aux = rep_matrix(zero, n_rows, FIRST_CUT() - 1 + rows(cuts));
  for (p in 1 : size(code)) {
    aux[ : , code[p]] = rep_vector(free[index[p]], n_rows);
  }
  for (k in 1 : rows(cuts)) {
    aux[1, FIRST_CUT() - 1 + k] = cuts[k];
  }
  return aux;
}

// A matrix in compressed sparse rows, times x. If each row holds a single 1, it has only its columns.
vector sparse_times(data vector value, data array[] int column, data array[] int start, vector x) {
  if (rows(value) == 0) {
    return x[column];
  }
  return csr_matrix_times_vector(size(start) - 1, rows(x), value, column, start, x);
}
