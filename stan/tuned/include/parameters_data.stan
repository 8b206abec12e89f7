// The priors of the standardised coefficients theta. A kind is a code of distributions.stan.
int<lower=1> K;
array[K] int kind;
vector[K] df;
vector[K] location;
vector[K] scale;

// The scalars and their priors. Each kind reads the arguments that it has.
int<lower=0> H;
vector[H] lower_bound;
vector[H] upper_bound; // 1 for a probability
array[H] int scalar_kind;
vector[H] scalar_df;
vector[H] scalar_location;
vector[H] scalar_scale;
vector[H] scalar_shape;
vector[H] scalar_rate;
vector[H] scalar_a;
vector[H] scalar_b;

// Where each of these is among the scalars, or 0 if the model has none.
int<lower=0, upper=H> sigma_index;
int<lower=0, upper=H> lambda_index; // the shared scale of the ridge and the lasso
int<lower=0, upper=H> tau_index; // the horseshoe's global scale
int<lower=0, upper=H> slab_index;
int<lower=0, upper=H> r2_index;
int<lower=0, upper=H> unit_index; // sigma's, if tau or R2D2's variance is relative to it
int<lower=0, upper=H> guided_scale_index; // see scale_mixture.stan

real<lower=0> concentration; // R2D2's

// The coordinates of the scalars: see scalars.stan.
int<lower=2> n_knots;
vector[n_knots] knots;
array[n_knots] vector[H] knot_values;
array[n_knots] vector[H] knot_slopes;
matrix[H, H] linear_map;
vector[H] increasing;
