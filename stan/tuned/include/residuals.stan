// The log likelihood of Gaussian residuals r that are correlated, up to a constant. The rows may be a few
// that have the cross products of many, so each kind of gap or pattern comes with its true count.

// Of pairs of neighbours in time, under AR(1). The first row of a series is after an infinite gap.
real serial_log_likelihood(vector r, real sigma, real ar, data vector gap, data vector count,
                           data array[] int kind, data array[] int earlier, data array[] int later) {
  vector[rows(gap)] phi;
  for (g in 1 : rows(gap)) {
    phi[g] = is_inf(gap[g]) ? 0 : pow(ar, gap[g]);
  }
  vector[rows(gap)] variance = square(sigma) * (1 - square(phi));
  vector[size(kind)] innovation = r[later] - phi[kind] .* r[earlier];
  vector[size(kind)] its_variance = variance[kind];
  return -0.5 * (dot_product(count, log(variance)) + sum(square(innovation) ./ its_variance));
}

// Of subjects, in order of their pattern of visits, and each in order of its visits.
real unstructured_log_likelihood(vector r, matrix root, data array[,] int visits, data array[] int n_visits,
                                 data array[] int n_subjects, data vector count) {
  matrix[rows(root), rows(root)] covariance = multiply_lower_tri_self_transpose(root);
  real total = 0;
  int first = 1;
  for (p in 1 : size(n_visits)) {
    int n = n_visits[p];
    matrix[n, n] L = cholesky_decompose(covariance[visits[p, 1 : n], visits[p, 1 : n]]);
    vector[n * n_subjects[p]] its_r = segment(r, first, n * n_subjects[p]);
    matrix[n, n_subjects[p]] scores = mdivide_left_tri_low(L, to_matrix(its_r, n, n_subjects[p]));
    total -= count[p] * sum(log(diagonal(L))) + 0.5 * sum(square(scores));
    first += n * n_subjects[p];
  }
  return total;
}

// The precision of such a series is the identity, and for each gap these multiples of two matrices.
vector serial_weights(real ar, data vector gap) {
  vector[2 * rows(gap)] weights;
  for (g in 1 : rows(gap)) {
    real phi = is_inf(gap[g]) ? 0 : pow(ar, gap[g]);
    weights[2 * g - 1] = phi / (1 + phi);
    weights[2 * g] = phi / (1 - square(phi));
  }
  return weights;
}
