// Nearly a quadratic, in place of the log likelihood of rows that Stan never sees. `widening` lets its
// curvature change. The draws are weighted afterwards: see docs/inference.md, under
// "Many rows" and "Many levels".
real surrogate_log_likelihood(vector theta, vector regular_values, data vector centre, data vector gradient,
                              data matrix root, data matrix widening) {
  vector[rows(centre)] move = append_row(theta, regular_values);
  move -= centre;
  vector[rows(root)] residuals = root * move;
  if (rows(widening)) {
    vector[rows(root)] log_scales = widening * move;
    residuals ./= exp(log_scales);
  }
  return dot_product(gradient, move) - 0.5 * dot_self(residuals);
}
