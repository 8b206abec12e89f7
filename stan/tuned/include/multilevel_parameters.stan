vector[H] free = knot_values[1] + affine_map * v;
vector[H] scalars = bounded_jacobian(free, lower_bound, upper_bound);
vector[K] learned_scale;
vector[K] theta;
{
  for (s in 1 : n_sds) {
    scalars[sds[s]] = sd_unit[s] * abs(sinh(free[sds[s]]));
    jacobian += log(cosh(free[sds[s]]));
  }
  real sigma = scalar_or_one(scalars, sigma_index);
  learned_scale = append_row(1, scalars)[scale_place];
  if (n_local > 0) {
    learned_scale[locally_scaled] = local_scales(local_start + z_local, scalars, free, unit_index,
                                                 tau_index, slab_index, r2_index);
  }
  if (factorise) {
    matrix[K, K + 1] normal_equations = gram;
    if (n_covariances > 0) {
      matrix[main_q, main_q] Lambda = relative_root(main_q, scalars, free, sigma, sd_index[1], cor_index[1]);
      normal_equations -= to_matrix(gram_change * posterior_covariances(Lambda, main_information), K, K + 1);
    }
    matrix[K, K] L = cholesky_decompose(add_diag(symmetrize_from_lower_tri(normal_equations[ : , 1 : K]),
                                                 square(sigma ./ (normal_prior_sd .* learned_scale))));
    theta = location
            + mdivide_right_tri_low((mdivide_left_tri_low(L, col(normal_equations, K + 1)) + sigma * z)', L)';
    jacobian += -sum(log(diagonal(L)));
  } else if (follows_scales) {
    vector[K] shrinkage = sqrt(fixed_precision ./ (own_information + square(sigma ./ (normal_prior_sd .* learned_scale))));
    theta = location + shrinkage .* (shrinkage .* fixed_mean + fixed_root * (sigma * z));
    jacobian += sum(log(shrinkage));
  } else {
    theta = fixed_location + fixed_root * (sigma * z);
  }
  if (sigma_index) {
    jacobian += K * free[sigma_index];
  }
}
#include include/adjustments_parameters.stan
