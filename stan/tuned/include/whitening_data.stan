// See whitening.stan. Only one of the three forms has data.
int whitening;
vector[whitening == ALONG_AXES() ? 0 : K] normal_prior_sd; // of a normal that is like each prior

// With the singular value decomposition U diag(d) V' of X * diag(prior_sd), the data say that
// u ~ normal(lambda * d .* (V' * xi), sigma).
int<lower=0, upper=K> A; // the length of alpha
int<lower=0, upper=K> P; // that of beta
int<lower=0, upper=P> n_axes;
vector[A] alpha_estimate;
matrix[A, P] alpha_on_beta;
matrix[A, A] alpha_root;
vector[P] prior_mean;
vector[P] prior_sd;
matrix[P, n_axes] axes;
vector[n_axes] d_squared;
vector[n_axes] d_times_u;

// [A b] is gram - gram_change * (the posterior covariances of the eliminated effects). With many
// levels those vary little, and gram_change has no columns.
matrix[whitening == FACTORISED() ? K : 0, K + 1] gram;
int<lower=0> n_covariances;
matrix[n_covariances ? K * (K + 1) : 0, n_covariances] gram_change;

int<lower=0, upper=K> n_frozen;
vector[n_frozen] frozen_centre;
matrix[n_frozen, n_frozen] frozen_root;
vector[n_frozen] frozen_information;
vector[n_frozen] frozen_precision;

// Afterwards theta is shifted by its regression on the regular coordinates of the hyperparameters.
array[H] int<lower=-1, upper=1> boundary_side;
vector[H] boundary_pivot;
int<lower=0, upper=1> is_shifted;
matrix[is_shifted * K, H] shift_slope;
vector[is_shifted * H] shift_centre;

int<lower=0, upper=K> n_bounded;
array[n_bounded] int bounded;
int<lower=0, upper=n_bounded> n_cut; // the others are the steps of monotonic terms
vector[n_cut] bounded_lower;
vector[n_cut] bounded_upper;
vector[n_cut] bend_width;
array[n_totals] int steps_end;
vector[n_bounded] bounded_shift;
matrix[n_bounded, n_bounded] bounded_map;
matrix[K, n_bounded] theta_on_bounded;
