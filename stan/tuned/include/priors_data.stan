// Coefficients, the intercept first. A kind is the `code` of a record in _model/distributions.py.
int<lower=1> K;
array[K] int kind;
vector[K] df;
vector[K] location;
vector[K] scale;

// Scalars: the family's parameters, then the prior's. `noise` is the index of sigma, or 0.
int<lower=0> H;
int<lower=0, upper=H> noise;
vector[H] least;
array[H] int scalar_kind;
array[H] vector[3] scalar_args;

// Their logarithms, or the scalars themselves where unbounded, are curve(v[1]) + across * v.
// `rise` is the combination of them that increases along the curve and is constant across it.
int<lower=2> M;
vector[M] knots;
array[M] vector[H] values;
array[M] vector[H] slopes;
matrix[H, H] across;
vector[H] rise;
