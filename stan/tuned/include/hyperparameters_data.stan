// The hyperparameters, their priors and their coordinates: see hyperparameters.stan.
int<lower=0> H;
int<lower=0, upper=H> sigma_index;
int<lower=0, upper=H> lambda_index; // the shared scale of the ridge and the lasso
vector[H] lower_bound;
vector[H] upper_bound; // 1 for a probability or a correlation
vector[H] sd_unit; // 0 for all but the SDs of latent blocks
array[H] int prior_kind;
matrix[H, B_ARGUMENT()] prior_argument;

int<lower=1> n_knots;
vector[n_knots] knots;
array[n_knots] vector[H] knot_values;
array[n_knots] vector[H] knot_slopes;
matrix[H, H] linear_map;
vector[H] increasing;
