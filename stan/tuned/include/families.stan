// The families. Each has a code, a function, and a branch in log_densities. The codes are those of
// the records in _families/, and a test holds the two lists together. A lognormal outcome comes as
// a Gaussian one on the log scale, and an exponential one as a Weibull without a shape.
int GAUSSIAN() { return 1; }
int STUDENT_T() { return 2; }
int SKEW_NORMAL() { return 3; }
int BERNOULLI() { return 4; }
int BINOMIAL() { return 5; }
int POISSON() { return 6; }
int NEGATIVE_BINOMIAL() { return 7; }
int GAMMA() { return 8; }
int WEIBULL() { return 9; }
int BETA() { return 10; }
int BETA_BINOMIAL() { return 11; }
int ORDINAL() { return 12; }
int CATEGORICAL() { return 13; }
int LOGLOGISTIC() { return 14; }
int INVERSE_GAUSSIAN() { return 15; }
int ORDERED_BETA() { return 16; }
int COX() { return 17; }

// The columns of `aux`, which holds the free values of the families' auxiliary parameters:
// log(sigma), log(nu - 1), skew, log(phi), log(shape) and logit(zero). Cuts, or a baseline's heights, come last.
int SIGMA() { return 1; }
int NU() { return 2; }
int SKEW() { return 3; }
int PHI() { return 4; }
int SHAPE() { return 5; }
int ZERO() { return 6; }
int FIRST_CUT() { return 7; }

// `aux` has a row for each outcome, or a single row for all. What depends on it alone is computed
// once for each of its rows, and then repeated by this.
vector by_row(vector x, data vector y) {
  return rows(x) == rows(y) ? x : rep_vector(x[1], rows(y));
}

// Every function has one signature, and gives the log density of each outcome, but for terms that
// depend on no parameter. eta is the linear predictor.

vector gaussian_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  vector[rows(aux)] log_sigma = col(aux, SIGMA());
  vector[rows(y)] residual = y - (link == LOG_LINK() ? exp(eta) : eta);
  return square(residual) .* by_row(-0.5 * exp(-2 * log_sigma), y) - by_row(log_sigma, y);
}

vector student_t_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  vector[rows(aux)] log_sigma = col(aux, SIGMA());
  vector[rows(aux)] nu = 1 + exp(col(aux, NU()));
  vector[rows(aux)] constant = lgamma(0.5 * (nu + 1)) - lgamma(0.5 * nu) - 0.5 * log(nu) - log_sigma;
  vector[rows(y)] distance = square(y - eta) .* by_row(exp(-2 * log_sigma) ./ nu, y);
  return by_row(constant, y) - by_row(0.5 * (nu + 1), y) .* log1p(distance);
}

// Of the skew normal with location 0 and scale 1.
real skew_normal_mean(real skew) {
  return sqrt(2 / pi()) * skew / sqrt(1 + square(skew));
}

// eta is the mean and sigma the SD, from which the location and the scale omega follow.
vector skew_normal_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  vector[rows(aux)] skew = col(aux, SKEW());
  vector[rows(aux)] standard_mean;
  for (n in 1 : rows(aux)) {
    standard_mean[n] = skew_normal_mean(skew[n]);
  }
  vector[rows(aux)] log_omega = col(aux, SIGMA()) - 0.5 * log1m(square(standard_mean));
  vector[rows(y)] z = (y - eta) .* by_row(exp(-log_omega), y) + by_row(standard_mean, y);
  vector[rows(y)] tilt = by_row(skew, y) .* z;
  return log_inverse_link(PROBIT_LINK(), tilt) - 0.5 * square(z) - by_row(log_omega, y);
}

// Rows without events, and rows with nothing else, come in runs of their own, and need one term.
vector binomial_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  if (max(y) == 0) {
    return trials .* log1m_inverse_link(link, eta);
  } else if (max(trials - y) == 0) {
    return y .* log_inverse_link(link, eta);
  }
  return y .* log_inverse_link(link, eta) + (trials - y) .* log1m_inverse_link(link, eta);
}

vector poisson_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  return y .* eta - exp(eta);
}

// Past exp(25) it is a Poisson, and the gradient in phi would be rounding error.
vector negative_binomial_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  vector[rows(aux)] log_phi = fmin(col(aux, PHI()), 25);
  vector[rows(y)] phi = by_row(exp(log_phi), y);
  vector[rows(y)] log_odds = eta - by_row(log_phi, y);
  return y .* log_odds - (y + phi) .* log1p_exp(log_odds) - log(y + phi) - lbeta(y + 1, phi);
}

vector gamma_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  vector[rows(aux)] shape = exp(col(aux, SHAPE()));
  vector[rows(y)] log_ratio = log(y) - eta;
  return by_row(shape, y) .* (log_ratio - exp(log_ratio))
         + by_row(shape .* col(aux, SHAPE()) - lgamma(shape), y);
}

vector weibull_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  vector[rows(y)] log_hazard = by_row(exp(col(aux, SHAPE())), y) .* (log(y) - eta); // cumulative
  return log_hazard - exp(log_hazard) + by_row(col(aux, SHAPE()), y);
}

vector loglogistic_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  vector[rows(y)] z = by_row(exp(col(aux, SHAPE())), y) .* (log(y) - eta);
  return z - 2 * log1p_exp(z) + by_row(col(aux, SHAPE()), y);
}

vector inverse_gaussian_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  vector[rows(y)] log_shape = by_row(col(aux, SHAPE()), y);
  vector[rows(y)] log_ratio = log(y) - eta;
  vector[rows(y)] residual = expm1(log_ratio);
  vector[rows(y)] log_weight = log_shape - log(y);
  return 0.5 * (log_shape - exp(log_weight) .* square(residual));
}

// The whole part of y is the number of its piece, from 0, and the rest is how far along that it lies.
// The log hazard is a line in each. This is the log density, or without `is_event` the log survival.
vector cox_rows(data vector y, int is_event, data vector width, vector eta, matrix aux) {
  int n_pieces = rows(width);
  array[n_pieces] real slope;
  array[n_pieces] real area; // a piece's integral so far is this times expm1(slope * along)
  array[n_pieces] real before; // the integral up to the piece
  real total = 0;
  for (p in 1 : n_pieces) {
    slope[p] = aux[1, FIRST_CUT() + p] - aux[1, FIRST_CUT() + p - 1] + 1e-12;
    area[p] = width[p] * exp(aux[1, FIRST_CUT() + p - 1]) / slope[p];
    before[p] = total;
    total += area[p] * expm1(slope[p]);
  }
  vector[rows(y)] log_p;
  for (n in 1 : rows(y)) {
    int p = min(to_int(y[n]) + 1, n_pieces);
    real rise = slope[p] * (y[n] - p + 1);
    real cumulative = exp(eta[n]) * fma(area[p], expm1(rise), before[p]);
    log_p[n] = is_event ? eta[n] + aux[1, FIRST_CUT() + p - 1] + rise - cumulative : -cumulative;
  }
  return log_p;
}

vector beta_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  vector[rows(aux)] phi = exp(col(aux, PHI()));
  vector[rows(y)] a = by_row(phi, y) .* inv_logit(eta);
  vector[rows(y)] b = by_row(phi, y) .* inv_logit(-eta);
  return a .* log(y) + b .* log1m(y) - lgamma(a) - lgamma(b) + by_row(lgamma(phi), y);
}

// Past exp(21) it is a binomial, and the difference of the two terms would be rounding error.
vector beta_binomial_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  vector[rows(y)] phi = by_row(exp(fmin(col(aux, PHI()), 21)), y);
  vector[rows(y)] log_odds = fmax(fmin(eta, 300), -300); // beyond, a shape would underflow
  vector[rows(y)] a = phi .* inv_logit(log_odds);
  vector[rows(y)] b = phi .* inv_logit(-log_odds);
  // Out there, the chance of an outcome that needs the vanishing shape is in proportion to it.
  vector[rows(y)] excess = eta - log_odds;
  vector[rows(y)] beyond = fmin(excess, 0) .* fmin(y, 1) - fmax(excess, 0) .* fmin(trials - y, 1);
  return lbeta(a + y, b + (trials - y)) - lbeta(a, b) + beyond;
}

// Of one ordered category, which is numbered from 0. The rows of an ordinal outcome's run share theirs.
vector category_log_chances(int category, int link, vector eta, matrix aux) {
  int above = FIRST_CUT() + category; // the cut above the category
  vector[rows(eta)] to_cut = aux[1, above > cols(aux) ? above - 1 : above] - eta;
  if (above == FIRST_CUT()) {
    return log_inverse_link(link, to_cut);
  } else if (above > cols(aux)) {
    return log1m_inverse_link(link, to_cut);
  }
  real gap = aux[1, above] - aux[1, above - 1];
  vector[rows(eta)] to_cut_below = to_cut - gap;
  if (link == PROBIT_LINK()) {
    vector[rows(eta)] log_up_to = log_inverse_link(link, to_cut);
    return log_up_to + log1m_exp(log_inverse_link(link, to_cut_below) - log_up_to);
  }
  // For the other two, the difference of the distribution functions factorises.
  vector[rows(eta)] log_beyond = log1m_inverse_link(link, to_cut_below);
  if (link == LOGIT_LINK()) {
    return log_beyond + log_inverse_link(link, to_cut) + log1m_exp(-gap);
  }
  return log_beyond + log1m_exp(log_beyond * expm1(gap));
}

// A run is of zeros, of ones, or of shares between. They are three ordered categories.
vector ordered_beta_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  int category = (y[1] > 0) + (y[1] == 1);
  vector[rows(y)] log_p = category_log_chances(category, link, eta, aux);
  if (category == 1) {
    return log_p + beta_family(y, trials, link, eta, aux);
  }
  return log_p;
}

// eta has, row after row, the log odds of each category against the first. As above, the rows of a
// run share one category.
vector categorical_family(data vector y, data vector trials, int link, vector eta, matrix aux) {
  matrix[rows(eta) %/% rows(y), rows(y)] log_odds = to_matrix(eta, rows(eta) %/% rows(y), rows(y));
  vector[rows(y)] log_of_first;
  if (max(eta) < 500) {
    log_of_first = -log1p(ones_row_vector(rows(log_odds)) * exp(log_odds))';
  } else { // a row with a far predictor, whose odds would overflow
    for (n in 1 : rows(y)) {
      log_of_first[n] = -log1p_exp(log_sum_exp(col(log_odds, n)));
    }
  }
  if (y[1] == 0) {
    return log_of_first;
  }
  return log_of_first + log_odds[to_int(y[1])]';
}

vector log_densities(int family, data vector y, data vector trials, int link, vector eta, matrix aux) {
  if (family == GAUSSIAN()) {
    return gaussian_family(y, trials, link, eta, aux);
  } else if (family == STUDENT_T()) {
    return student_t_family(y, trials, link, eta, aux);
  } else if (family == SKEW_NORMAL()) {
    return skew_normal_family(y, trials, link, eta, aux);
  } else if (family == BERNOULLI() || family == BINOMIAL()) {
    return binomial_family(y, trials, link, eta, aux);
  } else if (family == POISSON()) {
    return poisson_family(y, trials, link, eta, aux);
  } else if (family == NEGATIVE_BINOMIAL()) {
    return negative_binomial_family(y, trials, link, eta, aux);
  } else if (family == GAMMA()) {
    return gamma_family(y, trials, link, eta, aux);
  } else if (family == WEIBULL()) {
    return weibull_family(y, trials, link, eta, aux);
  } else if (family == BETA()) {
    return beta_family(y, trials, link, eta, aux);
  } else if (family == BETA_BINOMIAL()) {
    return beta_binomial_family(y, trials, link, eta, aux);
  } else if (family == ORDINAL()) {
    return category_log_chances(to_int(y[1]), link, eta, aux);
  } else if (family == CATEGORICAL()) {
    return categorical_family(y, trials, link, eta, aux);
  } else if (family == LOGLOGISTIC()) {
    return loglogistic_family(y, trials, link, eta, aux);
  } else if (family == INVERSE_GAUSSIAN()) {
    return inverse_gaussian_family(y, trials, link, eta, aux);
  } else if (family == ORDERED_BETA()) {
    return ordered_beta_family(y, trials, link, eta, aux);
  }
  fatal_error("no density for family ", family);
}
