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

// Priors of coefficients, given each one's distance from its location in units of its scale.
real coefficients_log_prior(vector t, data vector df, data array[] int student,
                            data array[] int gauss, data array[] int laplace) {
  return -0.5 * dot_product(df[student] + 1, log1p(square(t[student]) ./ df[student]))
         - 0.5 * dot_self(t[gauss]) - norm1(t[laplace]);
}

// Priors of the scalars x. Gamma(tau, 1) with a small tau reaches far below the smallest
// double, so its logarithm is read from `free`.
real scalars_log_prior(vector x, vector free, data vector least, data array[] int kind,
                       data array[] vector args) {
  real total = 0;
  for (h in 1 : rows(x)) {
    if (kind[h] == 1) {
      total -= 0.5 * (args[h, 1] + 1) * log1p(square((x[h] - args[h, 2]) / args[h, 3]) / args[h, 1]);
    } else if (kind[h] == 2) {
      total -= 0.5 * square((x[h] - args[h, 1]) / args[h, 2]);
    } else if (kind[h] == 5) {
      total += (args[h, 1] - 1) * (least[h] == 0 ? free[h] : log(x[h])) - args[h, 2] * x[h];
    } else if (kind[h] == 6) {
      total += inv_gamma_lpdf(square(x[h]) | args[h, 1], args[h, 2]) + free[h];
    } else if (kind[h] == 7) {
      total -= 1.5 * free[h] + args[h, 1] * inv_sqrt(x[h]);
    } else if (kind[h] != 0) {
      fatal_error("no density for kind ", kind[h]);
    }
  }
  return total;
}

// A cubic Hermite curve, straight beyond its ends, plus a linear map. Whatever the knots, this
// is a smooth bijection: they decide how round the posterior looks, never what it is.
vector curve_jacobian(vector v, data vector knots, data array[] vector values,
                      data array[] vector slopes, data matrix across, data vector rise) {
  if (rows(v) == 0) {
    return v;
  }
  int a = 1;
  int b = rows(knots);
  if (v[1] <= knots[a] || v[1] >= knots[b]) {
    int end = v[1] <= knots[a] ? a : b;
    jacobian += log(dot_product(rise, slopes[end]));
    return values[end] + slopes[end] * (v[1] - knots[end]) + across * v;
  }
  while (b - a > 1) {
    int middle = (a + b) %/% 2;
    if (v[1] < knots[middle]) {
      b = middle;
    } else {
      a = middle;
    }
  }
  real width = knots[b] - knots[a];
  matrix[rows(v), 3] powers;
  powers[ : , 1] = width * slopes[a];
  powers[ : , 2] = 3 * (values[b] - values[a]) - width * (2 * slopes[a] + slopes[b]);
  powers[ : , 3] = 2 * (values[a] - values[b]) + width * (slopes[a] + slopes[b]);
  real t = (v[1] - knots[a]) / width;
  jacobian += log(rise' * powers * [1, 2 * t, 3 * t * t]' / width);
  return values[a] + powers * [t, t * t, t * t * t]' + across * v;
}

// The floor of 1e-100 keeps a ratio to a scale finite.
vector bounded_jacobian(vector free, data vector least) {
  vector[rows(free)] x = free;
  for (h in 1 : rows(free)) {
    if (!is_inf(least[h])) {
      x[h] = least[h] + exp(free[h]) + 1e-100;
      jacobian += free[h];
    }
  }
  return x;
}
