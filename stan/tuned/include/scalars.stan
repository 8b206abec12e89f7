// The scalars are every parameter that is not a coefficient: sigma, nu, lambda and so on. NUTS
// moves v, which is close to a standard normal, and two maps lead from it to the scalars:
//
//   free = curve(v[1]) + linear_map * v,        scalar = lower_bound + exp(free).
//
// A probability is inv_logit(free), and a scalar without a bound is its free value.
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
  if (v[1] <= knots[left] || v[1] >= knots[right]) {
    int end = v[1] <= knots[left] ? left : right;
    jacobian += log(dot_product(increasing, slopes[end]));
    return values[end] + slopes[end] * (v[1] - knots[end]) + linear_map * v;
  }
  while (right - left > 1) {
    int middle = (left + right) %/% 2;
    if (v[1] < knots[middle]) {
      right = middle;
    } else {
      left = middle;
    }
  }
  real width = knots[right] - knots[left];
  matrix[rows(v), 3] cubic; // the coefficients of t, t^2 and t^3
  cubic[ : , 1] = width * slopes[left];
  cubic[ : , 2] = 3 * (values[right] - values[left]) - width * (2 * slopes[left] + slopes[right]);
  cubic[ : , 3] = 2 * (values[left] - values[right]) + width * (slopes[left] + slopes[right]);
  real t = (v[1] - knots[left]) / width;
  jacobian += log(increasing' * cubic * [1, 2 * t, 3 * t * t]' / width);
  return values[left] + cubic * [t, t * t, t * t * t]' + linear_map * v;
}

// The floor of 1e-100 keeps a ratio to a scale finite.
vector bounded_jacobian(vector free, data vector lower_bound, data vector upper_bound) {
  vector[rows(free)] x = free;
  for (h in 1 : rows(free)) {
    if (!is_inf(upper_bound[h])) {
      x[h] = inv_logit(free[h]);
      jacobian += log_inv_logit(free[h]) + log1m_inv_logit(free[h]);
    } else if (!is_inf(lower_bound[h])) {
      x[h] = lower_bound[h] + exp(free[h]) + 1e-100;
      jacobian += free[h];
    }
  }
  return x;
}

// An index of 0 says that the model has no such scalar.
real scalar_or_one(vector scalars, int index) {
  return index ? scalars[index] : 1;
}
