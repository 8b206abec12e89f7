// The rows. For the Gaussian family they are the rows of the QR factor of [X y], which has the
// same sum of squares at every theta. `folded` counts the observations that this leaves out, each
// of which still contributes -log(sigma).
int family;
int<lower=1> N;
matrix[N, K] X;
vector[N] y;
array[N] int count;
array[N] int trials;
vector[N] shift; // the offset
int<lower=1> n_runs;
array[n_runs] int run_end;
vector[n_runs] run_weight;
real folded;

// For each code of a family's parameter, such as SIGMA(), its index among the scalars, or 0.
int<lower=0> n_codes;
array[n_codes] int<lower=0, upper=H> own_index;
