// The prior of the coefficients theta. Each has a location and a scale, and that scale may be
// multiplied by one that is learned.
//
// A Student-t, the horseshoe and R2D2 are scale mixtures: normals whose standard deviations are
// unknown. `local` has the logarithm of each such coefficient's own share in its standard deviation:
// first for the Student-t priors that are taken as mixtures, and then for the locally scaled.

// `unit` is sigma, or 1. R2D2 divides a variance of R2 / (1 - R2) in the proportions exp(2 * local).
vector learned_scales(vector local, vector hyperparameters, vector free, data array[] int scale_index,
                      data array[] int mixed, data array[] int locally_scaled, int unit_index,
                      int tau_index, int slab_index, int r2_index) {
  vector[size(scale_index)] scales;
  real one = 1;
  for (k in 1 : size(scale_index)) {
    scales[k] = scale_index[k] ? abs(hyperparameters[scale_index[k]]) : one;
  }
  for (m in 1 : size(mixed)) {
    scales[mixed[m]] = exp(local[m]);
  }
  if (size(locally_scaled) > 0) {
    vector[size(locally_scaled)] log_variance = 2 * tail(local, size(locally_scaled));
    vector[size(locally_scaled)] shrunk;
    real unit = or_one(hyperparameters, unit_index);
    if (r2_index) {
      shrunk = unit * exp(0.5 * (log_variance + (free[r2_index] - log_sum_exp(log_variance))));
    } else {
      shrunk = inv_sqrt(fma(exp(-log_variance), inv_square(hyperparameters[tau_index] * unit),
                            inv_square(hyperparameters[slab_index])));
    }
    scales[locally_scaled] = shrunk;
  }
  return scales;
}

// exp(local) is sqrt(df / chi-square) for a Student-t, and half-Cauchy under the horseshoe. Under R2D2
// its square is Gamma(concentration, 1), which makes the proportions Dirichlet.
real local_log_prior(vector local, data vector mixed_df, int r2_index, data real concentration) {
  real log_prior = 0;
  for (m in 1 : rows(mixed_df)) {
    log_prior -= mixed_df[m] * (local[m] + 0.5 * exp(-2 * local[m]));
  }
  vector[rows(local) - rows(mixed_df)] log_variance = 2 * tail(local, rows(local) - rows(mixed_df));
  if (r2_index) {
    return log_prior + concentration * sum(log_variance) - sum(exp(log_variance));
  }
  return log_prior + 0.5 * sum(log_variance) - sum(log1p_exp(log_variance));
}

// The sum of the logarithms of the scales. Neighbours that share a hyperparameter share a logarithm.
real log_volume(vector scales, data array[] int scale_index, int n_local) {
  if (n_local > 0) {
    return sum(log(scales));
  }
  real total = 0;
  int first = 1;
  for (k in 1 : size(scale_index)) {
    if (k == size(scale_index) || scale_index[k + 1] != scale_index[k]) {
      total += (k - first + 1) * log(scales[k]);
      first = k + 1;
    }
  }
  return total;
}

// t is the coefficients' distance from their locations in scales. Those that are not listed are flat.
real coefficients_log_prior(vector t, data array[] int student, data vector student_df,
                            data array[] int gauss, data array[] int laplace) {
  real log_prior = 0;
  if (size(student) > 0) {
    vector[size(student)] some = t[student];
    vector[size(student)] of_each = log1p(square(some) ./ student_df);
    log_prior -= 0.5 * (dot_product(student_df, of_each) + sum(of_each));
  }
  if (size(gauss) > 0) {
    vector[size(gauss)] some = t[gauss];
    log_prior -= 0.5 * dot_self(some);
  }
  if (size(laplace) > 0) {
    vector[size(laplace)] some = t[laplace];
    log_prior -= norm1(some);
  }
  return log_prior;
}

// Of each monotonic term's total, which is the sum of its steps.
real totals_log_prior(vector theta, data matrix of_theta, data vector df, data vector location, data vector scale) {
  vector[rows(df)] t = of_theta * theta;
  real log_prior = 0;
  for (m in 1 : rows(df)) {
    log_prior -= 0.5 * (df[m] + 1) * log1p(square((t[m] - location[m]) / scale[m]) / df[m]);
  }
  return log_prior;
}

// A family's cuts, or a Cox baseline's log heights at its knots, are linear in its joint parameters.
vector joint_values(vector hyperparameters, data array[] int index, data matrix map) {
  real one = 1;
  vector[size(index)] joint = hyperparameters[index];
  vector[size(index) + 1] with_one = append_row(joint, one);
  return map * with_one;
}

// Shares that are flat Dirichlet are the gaps between sorted uniforms. So the cuts, seen from the
// intercept, are sorted draws from the link's distribution.
real cuts_log_prior(int link, vector cuts, real intercept) {
  real log_prior = 0;
  for (k in 1 : rows(cuts)) {
    log_prior += log_slope_of_inverse_link(link, cuts[k] - intercept);
  }
  return log_prior;
}

// A baseline's wiggles follow its slope. They are normal with one learned SD, and over the inverse gamma
// prior of its square they are a multivariate Student-t.
real wiggles_log_prior(vector hyperparameters, data array[] int index, data real df, data real scale) {
  real squares = 0;
  for (k in 2 : size(index)) {
    squares += square(hyperparameters[index[k]]);
  }
  return -0.5 * (df + size(index) - 1) * log1p(squares / (df * square(scale)));
}
