// Of surrogate.stan. A point is theta, and then the regular values of all the hyperparameters.
int<lower=0, upper=1> has_surrogate;
int<lower=0> n_curved;
int<lower=0> n_widening;
vector[has_surrogate * (K + H)] surrogate_centre;
vector[has_surrogate * (K + H)] surrogate_gradient;
matrix[n_curved, K + H] surrogate_root;
matrix[n_widening, K + H] surrogate_widening;
