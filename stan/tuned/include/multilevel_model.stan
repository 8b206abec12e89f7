// The priors, and the outer effects.
real sigma = scalar_or_one(scalars, sigma_index);
vector[K] delta = theta - location;
vector[K + 1] delta_and_one = append_row(delta, 1);
if (n_following) { // that move makes up for one of the family's parameters, so the effects stay
  delta_and_one[1 : K] -= following_slope * (followed(free, upper_bound) - followed_centre);
}
if (any_learned_scale) {
  target += coefficients_log_prior(delta ./ (scale .* learned_scale), df, student, conditionally_normal, laplace)
            - sum(log(learned_scale));
} else {
  target += coefficients_log_prior(delta ./ scale, df, student, conditionally_normal, laplace);
}
if (n_local > 0) {
  target += local_scales_log_prior(local_start + z_local, r2_index, concentration);
}
#include include/scalars_model.stan
for (c in 1 : n_cors) {
  target += -0.5 * square(free[cors[c]]);
  if (lkj_power[c] > 0) {
    target += lkj_power[c] * log(Phi(free[cors[c]]) * Phi(-free[cors[c]]));
  }
}

vector[n_outer] outer_effects;
vector[n_main] score;
if (n_factors > 0) {
  score = main_score * delta_and_one;
}
if (n_factors > 1) {
  vector[n_outer] outer_scores = outer_score * delta_and_one;
  int effects_done = 0;
  int levels_done = 0;
  for (f in 2 : n_factors) {
    int first = effects_done + 1;
    effects_done += J[f] * q[f];
    outer_effects[first : effects_done] = effects_lp(z_outer[first : effects_done],
        outer_scores[first : effects_done],
        relative_root(q[f], scalars, free, sigma, sd_index[f], cor_index[f]), sigma,
        outer_information[(levels_done + 1) : (levels_done + J[f]), 1 : (q[f] * q[f])]);
    levels_done += J[f];
  }
  if (n_crossed > 0) {
    score -= csr_matrix_times_vector(n_main, n_outer, crossed_value, crossed_column, crossed_start, outer_effects);
  }
}
