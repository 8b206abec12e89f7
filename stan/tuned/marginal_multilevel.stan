// The Gaussian family with group-level terms or smooths. It equals the plainly written
// tests/inference/plain_multilevel.stan, with the effects of the main grouping factor integrated
// out. They are drawn afterwards from their exact conditional normal. docs/inference.md derives
// this, under "Group-level terms and smooths".
//
// NUTS never sees a row. The sum of squares of y - X theta - Z_outer u_outer comes from a QR factor
// and from cross products. Integrating out a level's effects takes |t|^2 from it, and adds log|L|
// to the log determinant, with t and L as in factors.stan. Levels that have the same information
// are folded into a few that have the same sums of squares, and `multiplicity` counts them.
functions {
  #include include/distributions.stan
  #include include/scalars.stan
  #include include/adjustments.stan
  #include include/scale_mixture.stan
  #include include/factors.stan
}
data {
  #include include/parameters_data.stan
  #include include/adjustments_data.stan
  #include include/multilevel_data.stan
  int<lower=1> N;
  matrix[N, K + 1] residual; // times [delta; 1], it has the sum of squares of y - X theta
  real<lower=0> n_observations;
  vector[n_main_levels] multiplicity;
  matrix[n_outer, K + 1] outer_cross; // times [delta; 1], it is Z_outer' (y - X theta)
  int<lower=0> n_outer_gram; // Z_outer' Z_outer, in compressed sparse rows
  vector[n_outer_gram] outer_gram_value;
  array[n_outer_gram] int outer_gram_column;
  array[n_outer_gram ? n_outer + 1 : 0] int outer_gram_start;
}
transformed data {
  #include include/kinds_transformed_data.stan
  #include include/multilevel_transformed_data.stan
}
parameters {
  vector[H] v;
  vector[n_local] z_local;
  vector[K] z;
  vector[n_outer] z_outer;
}
transformed parameters {
  #include include/multilevel_parameters.stan
}
model {
  #include include/multilevel_model.stan
  real squares = dot_self(residual * delta_and_one);
  if (n_factors > 1) {
    squares += dot_product(outer_effects,
                           csr_matrix_times_vector(n_outer, n_outer, outer_gram_value, outer_gram_column,
                                                   outer_gram_start, outer_effects)
                           - outer_cross * (2 * delta_and_one));
  }
  if (n_factors > 0) {
    matrix[main_q, main_q] Lambda = relative_root(main_q, scalars, free, sigma, sd_index[1], cor_index[1]);
    array[main_q, main_q] vector[n_main_levels] L = level_factors(Lambda, main_information);
    squares -= dot_self(to_vector(forward_solve(L, to_matrix(score, n_main_levels, main_q) * Lambda)));
    for (a in 1 : main_q) {
      target += -dot_product(multiplicity, log(L[a, a]));
    }
  }
  target += -n_observations * log(sigma) - 0.5 * squares / square(sigma);
}
