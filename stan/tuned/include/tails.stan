// The chance of an outcome beyond a bound, for censored rows. Stan's own distribution functions
// underflow or cancel in one tail or the other, so these work in logarithms throughout.

// Series and continued fractions take a few times the root of their shape to converge.
void check_terms(int terms) {
  if (terms > 100000) {
    reject("a tail probability did not converge");
  }
}

// The logarithm of the regularised incomplete gamma function, below x for side -1 and above it for
// side 1. The smaller tail is found by DLMF 8.11.4 or 8.9.2, the latter by Lentz's method.
real gamma_log_tail(real shape, real log_x, int side) {
  real x = exp(log_x);
  real log_tail = shape * log_x - x - lgamma(shape);
  int k = 0;
  if (x < shape + 1) {
    real term = inv(shape);
    real total = term;
    while (term > 1e-15 * total) {
      k += 1;
      check_terms(k);
      term *= x / (shape + k);
      total += term;
    }
    log_tail += log(total);
    return side < 0 ? log_tail : log1m_exp(log_tail);
  }
  real start = x + 1 - shape;
  real fraction = start;
  real C = start;
  real D = 0;
  real change = 0;
  while (abs(change - 1) > 1e-14) {
    k += 1;
    check_terms(k);
    real numerator = k * (shape - k);
    D = inv(start + 2 * k + numerator * D);
    C = start + 2 * k + numerator / C;
    change = C * D;
    fraction *= change;
  }
  log_tail -= log(fraction);
  return side > 0 ? log_tail : log1m_exp(log_tail);
}

// The continued fraction of DLMF 8.17.22, which converges fast where x is below the mean.
real beta_log_near_tail(real a, real b, real log_odds) {
  real x = inv_logit(log_odds);
  real fraction = 1;
  real C = 1;
  real D = 0;
  real change = 0;
  int k = 0;
  while (abs(change - 1) > 1e-14) {
    k += 1;
    check_terms(k);
    int m = k %/% 2;
    real numerator = x * (k % 2 ? -(a + m) * (a + b + m) : m * (b - m)) / ((a + (k - 1)) * (a + k));
    D = inv(1 + numerator * D);
    C = 1 + numerator / C;
    change = C * D;
    fraction *= change;
  }
  return a * log_inv_logit(log_odds) + b * log1m_inv_logit(log_odds) - lbeta(a, b) - log(a * fraction);
}

// The logarithm of the beta distribution function, at the x that has these log odds. With a tiny b
// the other tail is all but 1, and taking it from 1 would leave no digits.
real beta_log_below(real a, real b, real log_odds) {
  if (log_odds < log((a + 1) / (b + 1)) || (b < 1e-6 && log_odds < 12)) {
    return beta_log_near_tail(a, b, log_odds);
  }
  return log1m_exp(beta_log_near_tail(b, a, -log_odds));
}

real student_t_log_below(real t, real nu) {
  real log_tail = beta_log_below(0.5 * nu, 0.5, log(nu / square(t))) - log2();
  return t < 0 ? log_tail : log1m_exp(log_tail);
}

// With location 0 and scale 1. Far out the two terms of the usual formula cancel. The density is
// nearly an exponential there, so Gauss-Laguerre quadrature takes over.
real skew_normal_log_below(real z, real skew) {
  real direct = Phi(z) - 2 * owens_t(z, skew);
  if (direct > 1e-6) {
    return log(direct);
  }
  vector[8] nodes = [0.170279632305101, 0.90370177679938, 2.251086629866131, 4.266700170287659,
                     7.045905402393466, 10.758516010180996, 15.740678641278004, 22.863131736889265]';
  vector[8] weights = [0.369188589341638, 0.418786780814343, 0.175794986637172, 0.0333434922612157,
                       0.00279453623522567, 9.07650877335821e-5, 8.48574671627253e-7, 1.04800117487151e-9]';
  real rate = skew * exp(std_normal_lpdf(skew * z) - std_normal_lcdf(skew * z)) - z;
  vector[8] x = z - nodes / rate;
  vector[8] tilt = skew * x;
  return log_sum_exp(log(weights) + nodes - 0.5 * square(x) + log_inverse_link(PROBIT_LINK(), tilt))
         + 0.5 * log(2 / pi()) - log(rate);
}

// log P(Y <= y) for side -1, and log P(Y > y) for side 1. The rest is as in families.stan.
real log_tail(int family, data real y, int side, int link, real eta, row_vector aux) {
  if (family == GAUSSIAN()) {
    return std_normal_lcdf(side * ((link == LOG_LINK() ? exp(eta) : eta) - y) * exp(-aux[SIGMA()]));
  } else if (family == STUDENT_T()) {
    return student_t_log_below(side * (eta - y) * exp(-aux[SIGMA()]), 1 + exp(aux[NU()]));
  } else if (family == SKEW_NORMAL()) {
    real standard_mean = skew_normal_mean(aux[SKEW()]);
    real z = (y - eta) * exp(-aux[SIGMA()]) * sqrt(1 - square(standard_mean)) + standard_mean;
    return skew_normal_log_below(-side * z, -side * aux[SKEW()]);
  } else if (family == GAMMA()) {
    return gamma_log_tail(exp(aux[SHAPE()]), aux[SHAPE()] + log(y) - eta, side);
  } else if (family == INVERSE_GAUSSIAN()) {
    real root = exp(0.5 * (aux[SHAPE()] - log(y)));
    real ratio = exp(log(y) - eta);
    real main = std_normal_lcdf(-side * root * (ratio - 1));
    real mirrored = 2 * square(root) * ratio + std_normal_lcdf(-root * (ratio + 1));
    return side < 0 ? log_sum_exp(main, mirrored) : log_diff_exp(main, mirrored);
  } else if (family == BETA()) {
    real phi = exp(aux[PHI()]);
    return beta_log_below(phi * inv_logit(-side * eta), phi * inv_logit(side * eta), -side * logit(y));
  }
  fatal_error("no distribution function for family ", family);
}

// The same for a run of rows.
vector log_tails(int family, data vector y, int side, int link, data vector piece_width, vector eta, matrix aux) {
  vector[rows(y)] log_p;
  if (family == COX()) {
    log_p = cox_rows(y, 0, piece_width, eta, aux);
    return side > 0 ? log_p : log1m_exp(log_p);
  } else if (family == WEIBULL() || family == LOGLOGISTIC()) {
    int law = family == WEIBULL() ? CLOGLOG_LINK() : LOGIT_LINK();
    vector[rows(y)] z = by_row(exp(col(aux, SHAPE())), y) .* (log(y) - eta);
    return side > 0 ? log1m_inverse_link(law, z) : log_inverse_link(law, z);
  }
  for (n in 1 : rows(y)) {
    row_vector[cols(aux)] of_row = aux[rows(aux) == 1 ? 1 : n];
    log_p[n] = log_tail(family, y[n], side, link, eta[n], of_row);
  }
  return log_p;
}

// log P(y < Y <= y_upper). Where the upper tails are too close to 1, the lower ones serve.
vector log_between(int family, data vector y, data vector y_upper, int link, data vector piece_width,
                   vector eta, matrix aux) {
  vector[rows(y)] larger = log_tails(family, y, 1, link, piece_width, eta, aux);
  vector[rows(y)] smaller = log_tails(family, y_upper, 1, link, piece_width, eta, aux);
  if (family != COX() && max(larger) > -1e-6) {
    vector[rows(y)] below_upper = log_tails(family, y_upper, -1, link, piece_width, eta, aux);
    vector[rows(y)] below = log_tails(family, y, -1, link, piece_width, eta, aux);
    for (n in 1 : rows(y)) {
      if (larger[n] > -1e-6) {
        larger[n] = below_upper[n];
        smaller[n] = below[n];
      }
    }
  }
  vector[rows(y)] gap = smaller - larger;
  return larger + log1m_exp(gap);
}
