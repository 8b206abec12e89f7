// The weighted log likelihood. Rows come in runs of equal weight, each one vectorised call.
real weighted_lpdf(data vector y, int family, data array[] int count, data array[] int trials,
                   data matrix X, vector shift, vector theta, vector scalars,
                   data array[] int own_index, data array[] int run_end, data vector run_weight) {
  vector[size(own_index)] own;
  for (code in 1 : size(own_index)) {
    own[code] = scalar_or_one(scalars, own_index[code]);
  }
  // A product with a slice of X copies the slice at every gradient, so a single run takes none.
  if (size(run_end) == 1) {
    return run_weight[1] * family_lupdf(y | family, count, trials, X, shift, theta, own);
  }
  real log_likelihood = 0;
  int first = 1;
  for (run in 1 : size(run_end)) {
    int last = run_end[run];
    log_likelihood += run_weight[run]
                      * family_lupdf(y[first : last] | family, count[first : last],
                                     trials[first : last], X[first : last], shift[first : last],
                                     theta, own);
    first = last + 1;
  }
  return log_likelihood;
}
