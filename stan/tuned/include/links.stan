// The links. The codes are those of the records in _probability/links.py, and a test holds the two
// lists together.
int IDENTITY_LINK() { return 1; }
int LOG_LINK() { return 2; }
int LOGIT_LINK() { return 3; }
int PROBIT_LINK() { return 4; }
int CLOGLOG_LINK() { return 5; }

// The inverse of each of the last three is a distribution function F. This is log F(x).
vector log_inverse_link(int link, vector x) {
  if (link == LOGIT_LINK()) {
    return log_inv_logit(x);
  } else if (link == CLOGLOG_LINK()) {
    return log1m_exp(-exp(fmin(x, 40))); // it is 0 from there on, and exp would overflow
  }
  vector[rows(x)] log_p;
  for (n in 1 : rows(x)) {
    log_p[n] = std_normal_lcdf(x[n]);
  }
  return log_p;
}

// log(1 - F(x)). The logistic and the normal are symmetric.
vector log1m_inverse_link(int link, vector x) {
  if (link == CLOGLOG_LINK()) {
    return -exp(x);
  }
  vector[rows(x)] mirrored = -x;
  return log_inverse_link(link, mirrored);
}

// log F'(x), up to a constant.
real log_slope_of_inverse_link(int link, real x) {
  if (link == LOGIT_LINK()) {
    return x - 2 * log1p_exp(x);
  }
  return link == CLOGLOG_LINK() ? x - exp(x) : -0.5 * square(x);
}
