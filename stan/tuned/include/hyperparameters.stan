// The hyperparameters are all that is no coefficient or effect: sigma, nu, lambda, a group's SD and
// so on. NUTS moves v, which is close to a standard normal, and two maps lead from it to them:
//
//   free = curve(v[1]) + linear_map * v,        hyperparameter = lower_bound + exp(free).
//
// The curve follows approximate posterior quantiles. Whatever its knots, the map is a smooth
// bijection with an exact Jacobian, so they decide how round the posterior looks, never what it is.

// The curve is a cubic Hermite spline, and straight beyond its ends. `increasing` is the
// combination of `free` that linear_map leaves alone, so the determinant of the Jacobian is a
// constant times the slope of that combination along the curve.
vector curve_jacobian(vector v, data vector knots, data array[] vector values,
                      data array[] vector slopes, data matrix linear_map, data vector increasing) {
  if (rows(v) == 0) {
    return v;
  }
  int left = 1;
  int right = rows(knots);
  vector[rows(v)] free = linear_map * v;
  if (v[1] <= knots[left] || v[1] >= knots[right]) {
    int end = v[1] <= knots[left] ? left : right;
    real beyond = v[1] - knots[end];
    for (h in 1 : rows(v)) {
      free[h] += fma(slopes[end, h], beyond, values[end, h]);
    }
    jacobian += log(dot_product(increasing, slopes[end]));
    return free;
  }
  while (right - left > 1) {
    int middle = (left + right) %/% 2;
    if (v[1] < knots[middle]) {
      right = middle;
    } else {
      left = middle;
    }
  }
  real t = (v[1] - knots[left]) / (knots[right] - knots[left]);
  real slope = 0;
  for (h in 1 : rows(v)) {
    real first = (knots[right] - knots[left]) * slopes[left, h];
    real last = (knots[right] - knots[left]) * slopes[right, h];
    real cubic = first + last - 2 * (values[right, h] - values[left, h]);
    real quadratic = values[right, h] - values[left, h] - first - cubic;
    free[h] += fma(fma(fma(cubic, t, quadratic), t, first), t, values[left, h]);
    slope += increasing[h] * fma(fma(3 * cubic, t, 2 * quadratic), t, first);
  }
  jacobian += log(slope / (knots[right] - knots[left]));
  return free;
}

// What has two bounds is linear in inv_logit(free), and what has none is its free value. The SD of a latent
// block is |sd_unit * sinh(free)|: linear near zero, where a logarithm would have a long tail, and
// logarithmic far from it. The floor of 1e-100 keeps a ratio to a scale finite.
vector constrained_jacobian(vector free, data vector lower_bound, data vector upper_bound,
                            data vector sd_unit) {
  vector[rows(free)] x = free;
  for (h in 1 : rows(free)) {
    if (sd_unit[h] > 0) {
      x[h] = sd_unit[h] * abs(sinh(free[h]));
      jacobian += log(cosh(free[h]));
    } else if (!is_inf(upper_bound[h])) {
      x[h] = lower_bound[h] + (upper_bound[h] - lower_bound[h]) * inv_logit(free[h]);
      jacobian += log_inv_logit(free[h]) + log1m_inv_logit(free[h]);
    } else if (!is_inf(lower_bound[h])) {
      x[h] = lower_bound[h] + exp(free[h]) + 1e-100;
      jacobian += free[h];
    }
  }
  return x;
}

// An index of 0 says that the model has no such hyperparameter.
real or_one(vector hyperparameters, int index) {
  return index ? hyperparameters[index] : 1;
}

// Coordinates in which the likelihood stays close to a quadratic, even if a hyperparameter may lie at
// the end of its range. There its free value goes on and nothing else changes, so these level off.
vector regular(vector free, data array[] int boundary_side, data vector boundary_pivot,
               data vector sd_unit) {
  vector[rows(free)] x = free;
  for (h in 1 : rows(free)) {
    if (sd_unit[h] > 0) {
      x[h] = 2 * log(cosh(free[h]));
    } else if (boundary_side[h]) {
      x[h] = log1p_exp(boundary_side[h] * (boundary_pivot[h] - free[h]));
    }
  }
  return x;
}

// The kinds of prior. The codes are those of the records in _probability/, and a test holds the two
// lists together.
int FLAT_PRIOR() { return 0; }
int STUDENT_T_PRIOR() { return 1; }
int NORMAL_PRIOR() { return 2; }
int GAMMA_PRIOR() { return 3; }
int ROOT_INVERSE_GAMMA_PRIOR() { return 4; }
int INVERSE_SQUARED_EXPONENTIAL_PRIOR() { return 5; }
int EXPONENTIAL_PRIOR() { return 6; }
int LOGNORMAL_PRIOR() { return 7; }
int BETA_PRIOR() { return 8; }
int PARTIAL_CORRELATION_PRIOR() { return 9; }

// The columns of `prior_argument`. Each kind reads those that it has.
int DF_ARGUMENT() { return 1; }
int LOC_ARGUMENT() { return 2; }
int SCALE_ARGUMENT() { return 3; }
int SHAPE_ARGUMENT() { return 4; }
int RATE_ARGUMENT() { return 5; }
int A_ARGUMENT() { return 6; }
int B_ARGUMENT() { return 7; }

// Up to a constant. Gamma(tau, 1) with a small tau reaches far below the smallest double, so
// logarithms are read from `free` where that is one.
real hyperparameters_log_prior(vector x, vector free, data vector lower_bound, data vector upper_bound,
                               data vector sd_unit, data array[] int kind, data matrix argument) {
  real log_prior = 0;
  for (h in 1 : rows(free)) {
    if (kind[h] == STUDENT_T_PRIOR() || kind[h] == NORMAL_PRIOR()) {
      real squared = square((x[h] - argument[h, LOC_ARGUMENT()]) / argument[h, SCALE_ARGUMENT()]);
      if (kind[h] == NORMAL_PRIOR()) {
        log_prior -= 0.5 * squared;
      } else {
        log_prior -= 0.5 * (argument[h, DF_ARGUMENT()] + 1) * log1p(squared / argument[h, DF_ARGUMENT()]);
      }
    } else if (kind[h] == GAMMA_PRIOR()) {
      int is_log = lower_bound[h] == 0 && is_inf(upper_bound[h]) && sd_unit[h] == 0;
      log_prior += (argument[h, SHAPE_ARGUMENT()] - 1) * (is_log ? free[h] : log(x[h]))
                   - argument[h, RATE_ARGUMENT()] * x[h];
    } else if (kind[h] == ROOT_INVERSE_GAMMA_PRIOR()) {
      log_prior -= (2 * argument[h, SHAPE_ARGUMENT()] + 1) * free[h]
                   + argument[h, SCALE_ARGUMENT()] / square(x[h]);
    } else if (kind[h] == INVERSE_SQUARED_EXPONENTIAL_PRIOR()) {
      log_prior -= 1.5 * free[h] + argument[h, RATE_ARGUMENT()] * inv_sqrt(x[h]);
    } else if (kind[h] == EXPONENTIAL_PRIOR()) {
      log_prior -= argument[h, RATE_ARGUMENT()] * x[h];
    } else if (kind[h] == LOGNORMAL_PRIOR()) {
      log_prior -= free[h]
                   + 0.5 * square((free[h] - argument[h, LOC_ARGUMENT()]) / argument[h, SCALE_ARGUMENT()]);
    } else if (kind[h] == BETA_PRIOR()) {
      log_prior += (argument[h, A_ARGUMENT()] - 1) * log_inv_logit(free[h])
                   + (argument[h, B_ARGUMENT()] - 1) * log1m_inv_logit(free[h]);
    } else if (kind[h] == PARTIAL_CORRELATION_PRIOR()) { // Phi(x) is Beta(shape, shape)
      log_prior -= 0.5 * square(x[h]);
      if (argument[h, SHAPE_ARGUMENT()] != 1) {
        log_prior += (argument[h, SHAPE_ARGUMENT()] - 1) * log(Phi(x[h]) * Phi(-x[h]));
      }
    } else if (kind[h] != FLAT_PRIOR()) {
      fatal_error("no density for kind ", kind[h]);
    }
  }
  return log_prior;
}
