// theta is the dense block: population terms, smooths, and the effects of small grouping factors.
// Below, delta = theta - location, and the last column of a matrix that multiplies [delta; 1] is the
// part that the outcome contributes.

// Each coefficient's prior scale is multiplied by the scalar with this index, or by 1 for index 0.
array[K] int<lower=0, upper=H> scale_index;
vector[K] normal_prior_sd; // of a normal that stands in for the prior, before that scalar
int<lower=0, upper=K> n_local; // the coefficients under the horseshoe or R2D2
vector[n_local] local_start;

// A standard deviation is |sd_unit * sinh(free)|: linear near zero, where a logarithm would have a
// long tail, and logarithmic far from it. A partial correlation is 2 Phi(free) - 1, and LKJ(1) gives
// it the density (1 - correlation^2)^lkj_power.
int<lower=0, upper=H> n_sds;
array[n_sds] int sds;
vector[n_sds] sd_unit;
int<lower=0, upper=H> n_cors;
array[n_cors] int cors;
vector[n_cors] lkj_power;

// The other grouping factors. The first is the main one, with the most effects, and the rest are
// the outer ones. See factors.stan.
int<lower=0> n_factors;
int<lower=0> most_q;
array[n_factors] int J;
array[n_factors] int q;
array[n_factors, most_q] int sd_index;
array[n_factors, most_q, most_q] int cor_index;
int<lower=0> n_main; // effects
int<lower=0> n_outer;
int<lower=0> n_main_levels;
int<lower=0> n_outer_levels;
int<lower=0> main_q;
matrix[n_main_levels, main_q * main_q] main_information;
matrix[n_outer_levels, most_q * most_q] outer_information;
matrix[n_main, K + 1] main_score;
matrix[n_outer, K + 1] outer_score; // with all the other factors integrated out

// Z_main' Z_outer in compressed sparse rows, by which the outer effects change the main score.
int<lower=0> n_crossed;
vector[n_crossed] crossed_value;
array[n_crossed] int crossed_column;
array[n_crossed ? n_main + 1 : 0] int crossed_start;

// With the effects integrated out, the log likelihood of delta has about the curvature and the
// gradient [A b] / sigma^2, where [A b] = gram - gram_change * (the main posterior covariances).
// With many levels those vary little, and gram_change has no columns.
int<lower=0, upper=1> factorise;
int<lower=0> n_covariances;
matrix[factorise * K, factorise * (K + 1)] gram;
matrix[n_covariances ? K * (K + 1) : 0, n_covariances] gram_change;

// If not `factorise`, delta is normal(fixed_mean, sigma * fixed_root) at the estimated scales, and
// each coefficient follows its own prior scale away from there, as if it were alone.
int<lower=0, upper=K> n_fixed;
vector[n_fixed] fixed_mean;
matrix[n_fixed, n_fixed] fixed_root;
vector[n_fixed] own_information;
vector[n_fixed] fixed_precision;
int<lower=0, upper=1> follows_scales;
