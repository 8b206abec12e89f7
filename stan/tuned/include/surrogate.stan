// A quadratic in place of the log likelihood of rows that Stan never sees. The draws are weighted
// afterwards. docs/inference.md has the method, under "Surrogates".
real surrogate_log_likelihood(data matrix surrogate, vector theta, vector regular_values) {
  vector[cols(surrogate)] point = append_row(append_row(theta, regular_values), 1);
  vector[rows(surrogate)] residuals = surrogate * point;
  return -0.5 * dot_self(residuals);
}
