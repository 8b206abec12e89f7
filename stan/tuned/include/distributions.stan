// The kinds of prior. The codes are those of the records in _probability/distributions.py, and a
// test holds the two lists together.
int FLAT_PRIOR() { return 0; }
int STUDENT_T_PRIOR() { return 1; }
int NORMAL_PRIOR() { return 2; }
int LAPLACE_PRIOR() { return 3; }
int LOCALLY_SCALED_PRIOR() { return 4; }
int GAMMA_PRIOR() { return 5; }
int ROOT_INVERSE_GAMMA_PRIOR() { return 6; }
int INVERSE_SQUARED_EXPONENTIAL_PRIOR() { return 7; }
int EXPONENTIAL_PRIOR() { return 8; }
int LOGNORMAL_PRIOR() { return 9; }
int BETA_PRIOR() { return 10; }

array[] int indices_of(array[] int kind, int wanted) {
  array[size(kind)] int found;
  int n = 0;
  for (k in 1 : size(kind)) {
    if (kind[k] == wanted) {
      n += 1;
      found[n] = k;
    }
  }
  return found[1 : n];
}

// The log prior of the coefficients, given t = (theta - location) / scale and those of each kind.
real coefficients_log_prior(vector t, data vector df, data array[] int student,
                            data array[] int gauss, data array[] int laplace) {
  return -0.5 * dot_product(df[student] + 1, log1p(square(t[student]) ./ df[student]))
         - 0.5 * dot_self(t[gauss]) - norm1(t[laplace]);
}

// The log prior of the scalars x, up to a constant. Where x is positive, `free` is log(x), and for a
// probability it is logit(x). Gamma(tau, 1) with a small tau reaches far below the smallest double,
// so logarithms are read from there.
real scalars_log_prior(vector x, vector free, data vector lower_bound, data vector upper_bound,
                       data array[] int kind, data vector df, data vector location,
                       data vector scale, data vector shape, data vector rate, data vector a,
                       data vector b) {
  real log_prior = 0;
  for (h in 1 : rows(x)) {
    if (kind[h] == STUDENT_T_PRIOR()) {
      log_prior -= 0.5 * (df[h] + 1) * log1p(square((x[h] - location[h]) / scale[h]) / df[h]);
    } else if (kind[h] == NORMAL_PRIOR()) {
      log_prior -= 0.5 * square((x[h] - location[h]) / scale[h]);
    } else if (kind[h] == GAMMA_PRIOR()) {
      int positive = lower_bound[h] == 0 && is_inf(upper_bound[h]);
      log_prior += (shape[h] - 1) * (positive ? free[h] : log(x[h])) - rate[h] * x[h];
    } else if (kind[h] == ROOT_INVERSE_GAMMA_PRIOR()) {
      log_prior += inv_gamma_lpdf(square(x[h]) | shape[h], scale[h]) + free[h];
    } else if (kind[h] == INVERSE_SQUARED_EXPONENTIAL_PRIOR()) {
      log_prior -= 1.5 * free[h] + rate[h] * inv_sqrt(x[h]);
    } else if (kind[h] == EXPONENTIAL_PRIOR()) {
      log_prior -= rate[h] * x[h];
    } else if (kind[h] == LOGNORMAL_PRIOR()) {
      log_prior -= free[h] + 0.5 * square((free[h] - location[h]) / scale[h]);
    } else if (kind[h] == BETA_PRIOR()) {
      log_prior += (a[h] - 1) * log_inv_logit(free[h]) + (b[h] - 1) * log1m_inv_logit(free[h]);
    } else if (kind[h] != FLAT_PRIOR()) {
      fatal_error("no density for kind ", kind[h]);
    }
  }
  return log_prior;
}
