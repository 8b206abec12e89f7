// Any family with group-level terms or smooths. It equals the plainly written
// tests/inference/plain_multilevel.stan. docs/inference.md derives what follows, under "Group-level
// terms and smooths".
//
// The working weights of a Laplace fit are frozen, which makes a Gaussian model stand in for this
// one. NUTS moves standard scores under that model: of theta given the scalars, of the outer
// factors' effects given theta, and of the main factor's given both. The true likelihood is then
// evaluated on the rows, so that model decides only how round the posterior looks.
functions {
  #include include/distributions.stan
  #include include/scalars.stan
  #include include/adjustments.stan
  #include include/scale_mixture.stan
  #include include/factors.stan
  #include include/links.stan
  #include include/families.stan
  #include include/fused.stan
  #include include/tails.stan
  #include include/rows.stan
}
data {
  #include include/parameters_data.stan
  #include include/adjustments_data.stan
  #include include/multilevel_data.stan
  #include include/rows_data.stan
  vector[N * n_etas] row_offset;
  // [Z_main Z_outer] in compressed sparse rows. If each row holds a single 1, no product is needed.
  int<lower=0> n_entries;
  int<lower=0, upper=1> intercepts_only;
  vector[intercepts_only ? 0 : n_entries] entry_value;
  array[n_entries] int entry_column;
  array[n_entries && !intercepts_only ? N * n_etas + 1 : 0] int entry_start;
}
transformed data {
  #include include/kinds_transformed_data.stan
  #include include/rows_transformed_data.stan
  #include include/multilevel_transformed_data.stan
  int has_offset = max(abs(row_offset)) > 0;
}
parameters {
  vector[H] v;
  vector[n_local] z_local;
  vector[K] z;
  vector[n_outer] z_outer;
  vector[n_main] z_main;
}
transformed parameters {
  #include include/multilevel_parameters.stan
}
model {
  #include include/multilevel_model.stan
  vector[N * n_etas] shift; // the rest of the linear predictor
  if (n_factors == 0) {
    shift = row_offset;
  } else {
    vector[n_main] main_effects = effects_lp(z_main, score,
        relative_root(main_q, scalars, free, sigma, sd_index[1], cor_index[1]), sigma, main_information);
    if (intercepts_only) {
      shift = main_effects[entry_column];
    } else {
      shift = csr_matrix_times_vector(N * n_etas, n_main + n_outer, entry_value, entry_column,
                                      entry_start, append_row(main_effects, outer_effects));
    }
    if (has_offset) {
      shift += row_offset;
    }
  }
  #include include/rows_model.stan
}
