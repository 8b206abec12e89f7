// Two last changes of variables for theta. docs/inference.md derives them, under "Adjustments".
// First, some coefficients follow the family's parameters, by their regression on those.
int<lower=0, upper=K> n_following; // K, or 0 if none does
matrix[n_following, H] following_slope;
vector[H] followed_centre;

// Then those that have bounds are moved, by an affine map, to where the bounds leave their
// posterior, and are bent to stay inside. The other coefficients follow that move.
int<lower=0, upper=K> n_bounded;
array[n_bounded] int bounded;
vector[n_bounded] bounded_lower;
vector[n_bounded] bounded_upper;
vector[n_bounded] bend_width;
vector[n_bounded] bounded_shift;
matrix[n_bounded, n_bounded] bounded_map;
matrix[K, n_bounded] theta_on_bounded;
