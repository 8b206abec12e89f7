// Of spectra.stan. The indices are places among the hyperparameters.
int<lower=0> n_spectral;
array[n_spectral] int<lower=1, upper=H> spectral_sd_index;
array[n_spectral] int<lower=1, upper=H> spectral_x_index;
matrix[n_spectral, SHIFT()] spectrum;
