// The rows. The codes are those of families.stan, links.stan and rows.stan. For the Gaussian family
// they are the rows of the QR factor of [X y], which has the same sum of squares at every theta.
// `folded` counts the observations that this leaves out, each of which still gives -log(sigma).
int family;
int link;
int extra_zeros;
int<lower=0, upper=1> fused; // whether fused.stan serves
int<lower=0> N;
int<lower=1> n_etas; // linear predictors for each row: more than one only for categories
matrix[N * n_etas, K] X;
vector[N] y;
vector[N] trials;
vector[N] weight;
real folded;

// They come in runs of one kind. A run's side is -1 if it is censored on the left, and 1 on the right.
int<lower=0> n_runs;
array[n_runs] int run_end;
array[n_runs] int<lower=-1, upper=1> run_side;

// Other rows may be there only as a quadratic that stands in for their log likelihood:
// -|surrogate * [theta; free; 1]|^2 / 2. The draws are then reweighted afterwards.
int<lower=0> n_surrogate;
matrix[n_surrogate, K + H + 1] surrogate;

// The family's parameters, by their codes such as SIGMA(). Each is one of the scalars, or else has
// a formula, whose coefficients are among the scalars. Its free value is then its matrix times theirs.
int<lower=0> n_constant;
array[n_constant] int constant_code;
array[n_constant] int<lower=1, upper=H> constant_index;
int<lower=0> n_predicted;
array[n_predicted] int predicted_code;
array[n_predicted] matrix[N, H] predicted_X;

// An ordinal outcome's cuts have mean zero, and the gaps between them are among the scalars.
int<lower=0> n_cuts;
array[max(n_cuts - 1, 0)] int<lower=1, upper=H> gap_index;
int<lower=0, upper=K> intercept_index;
