// A Student-t, the horseshoe and R2D2 are scale mixtures: normals whose standard deviations are
// unknown. `local` is the logarithm of each coefficient's own factor in its standard deviation.

// What multiplies the prior's scale, for the slopes under the horseshoe or R2D2. `unit` is sigma,
// or 1. R2D2 divides a variance of R2 / (1 - R2) in the proportions exp(2 * local).
vector local_scales(vector local, vector scalars, vector free, int unit_index, int tau_index,
                    int slab_index, int r2_index) {
  real unit = scalar_or_one(scalars, unit_index);
  if (r2_index) {
    return unit * exp(local + 0.5 * (free[r2_index] - log_sum_exp(2 * local)));
  }
  return inv_sqrt(exp(-2 * local) / square(scalars[tau_index] * unit) + inv_square(scalars[slab_index]));
}

// The factor is half-Cauchy under the horseshoe. Under R2D2 its square is Gamma(concentration, 1),
// which makes the proportions Dirichlet.
real local_scales_log_prior(vector local, int r2_index, real concentration) {
  if (r2_index) {
    return sum(2 * concentration * local - exp(2 * local));
  }
  return sum(local - log1p_exp(2 * local));
}

// One Student-t prior that the data contradict may be `guided`. Its standard deviation is then one
// of the scalars, whose curve carries it between the posterior's two modes.
vector conditional_prior_sd(vector local, vector scalars, vector free, data vector scale,
                            data array[] int student, data array[] int locally_scaled, int guided,
                            int unit_index, int tau_index, int slab_index, int r2_index,
                            int guided_scale_index) {
  vector[rows(local)] prior_sd = scale;
  if (guided) {
    prior_sd[guided] = scalars[guided_scale_index];
  }
  prior_sd[student] = scale[student] .* exp(local[student]);
  if (size(locally_scaled) > 0) {
    prior_sd[locally_scaled] = scale[locally_scaled]
        .* local_scales(local[locally_scaled], scalars, free, unit_index, tau_index, slab_index, r2_index);
  }
  return prior_sd;
}

// The factor of a Student-t is sqrt(df / chi-square). A normal or flat prior has none, so its entry
// of `local` is a standard normal that touches nothing.
real local_log_prior(vector local, data vector df, data array[] int student, data array[] int unmixed,
                     data array[] int locally_scaled, int r2_index, real concentration) {
  return -dot_product(df[student], local[student] + 0.5 * exp(-2 * local[student]))
         + local_scales_log_prior(local[locally_scaled], r2_index, concentration)
         - 0.5 * dot_self(local[unmixed]);
}
