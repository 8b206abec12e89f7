// A spectral SD is a latent block's SD times a known function of one more free value x:
//
//   exp(constant + slope * x - power * log(1 + exp(steepness * x + shift))).
//
// That is the root of a Matern spectral density if x is the log length, and the root of a share if x is
// its log odds. They follow the hyperparameters in one vector, so an index may point to either.

// The columns of `spectrum`, as _algebra/spectra.py has them.
int CONSTANT() { return 1; }
int SLOPE() { return 2; }
int POWER() { return 3; }
int STEEPNESS() { return 4; }
int SHIFT() { return 5; }

// An SD keeps the sign of its free value, which makes zero an ordinary point. An index of 0 gives 1.
real signed_sd(vector hyperparameters, vector free, int index) {
  if (index > 0 && index <= rows(free) && free[index] < 0) {
    return -hyperparameters[index];
  }
  return or_one(hyperparameters, index);
}

vector with_spectral_sds(vector hyperparameters, vector free, data array[] int sd_index,
                         data array[] int x_index, data matrix spectrum) {
  vector[rows(free) + size(sd_index)] both;
  both[1 : rows(free)] = hyperparameters;
  for (s in 1 : size(sd_index)) {
    real x = free[x_index[s]];
    real bend = log1p_exp(fma(spectrum[s, STEEPNESS()], x, spectrum[s, SHIFT()]));
    both[rows(free) + s] = signed_sd(hyperparameters, free, sd_index[s])
                           * exp(fma(spectrum[s, SLOPE()], x, spectrum[s, CONSTANT()]) - spectrum[s, POWER()] * bend);
  }
  return both;
}
