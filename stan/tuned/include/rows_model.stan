// The likelihood. The linear predictor is shift + X * theta.
matrix[n_own_rows, FIRST_CUT() - 1 + n_cuts] own = own_parameters(n_own_rows, free, constant_code,
    constant_index, predicted_code, predicted_X, n_cuts, gap_index);
if (n_cuts) {
  target += cuts_log_prior(link, own, theta[intercept_index]);
}
if (fused) {
  target += weight[1] * fused_lupdf(y | family, whole_y, whole_trials, X, shift, theta, own);
} else if (N) {
  target += log_likelihood(family, link, extra_zeros, y, trials, weight, run_end, run_side, X, shift,
                           theta, own);
}
if (folded != 0) {
  target += -folded * own[1, SIGMA()];
}
if (n_surrogate) {
  target += surrogate_log_likelihood(surrogate, theta, free);
}
