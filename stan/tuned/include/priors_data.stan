// The priors of the standardised coefficients theta: see priors.stan. theta has the population terms
// of every linear predictor, the smooths, and the effects of small grouping factors.
int<lower=1> K;
vector[K] location;
vector[K] scale;
int<lower=0, upper=K> n_student;
array[n_student] int student;
vector[n_student] student_df;
int<lower=0, upper=K> n_gauss; // normal, given any learned scale
array[n_gauss] int gauss;
int<lower=0, upper=K> n_laplace;
array[n_laplace] int laplace;

// The learned scales. An index is a place among the hyperparameters, or 0 for none.
array[K] int<lower=0> scale_index;
int<lower=0, upper=K> n_mixed;
array[n_mixed] int mixed;
vector[n_mixed] mixed_df;
int<lower=0, upper=K> n_locally_scaled;
array[n_locally_scaled] int locally_scaled;
vector[n_mixed + n_locally_scaled] local_start;
int<lower=0, upper=H> tau_index; // the horseshoe's global scale
int<lower=0, upper=H> slab_index;
int<lower=0, upper=H> r2_index;
int<lower=0, upper=H> unit_index; // sigma's, if tau or R2D2's variance is relative to it
real<lower=0> concentration; // R2D2's

int<lower=0> n_totals; // of monotonic terms
matrix[n_totals, K] total_of_theta;
vector[n_totals] total_df;
vector[n_totals] total_location;
vector[n_totals] total_scale;

int link;
int<lower=0> n_joint;
array[n_joint] int<lower=1, upper=H> joint_index;
int<lower=0> n_cuts; // or knots
matrix[n_cuts, n_joint + 1] joint_map;
real<lower=0> wiggle_df; // 0 unless they are a baseline's
real<lower=0> wiggle_scale;
int<lower=0, upper=K> intercept_index;
