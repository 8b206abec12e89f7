// A Student-t and the horseshoe are scale mixtures: normals whose standard deviations are unknown.
// `local` is the logarithm of each coefficient's own factor in its standard deviation.
//
// One Student-t prior that the data contradict may be `guided`. Its standard deviation is then one
// of the scalars, whose curve carries it between the posterior's two modes.
vector conditional_prior_sd(vector local, vector scalars, data vector scale,
                            data array[] int student, data array[] int horseshoe, int guided,
                            int sigma_index, int tau_index, int slab_index, int guided_scale_index) {
  vector[rows(local)] prior_sd = scale;
  if (guided) {
    prior_sd[guided] = scalars[guided_scale_index];
  }
  prior_sd[student] = scale[student] .* exp(local[student]);
  if (size(horseshoe) > 0) {
    real tau = scalars[tau_index] * scalar_or_one(scalars, sigma_index);
    real slab = scalars[slab_index];
    prior_sd[horseshoe] = inv_sqrt(exp(-2 * local[horseshoe]) / square(tau) + inv_square(slab));
  }
  return prior_sd;
}

// The factor is sqrt(df / chi-square) for a Student-t, and half-Cauchy for the horseshoe.
// A normal has none, so its entry of `local` is a standard normal that touches nothing.
real local_log_prior(vector local, data vector df, data array[] int student,
                     data array[] int gauss, data array[] int horseshoe) {
  return -dot_product(df[student], local[student] + 0.5 * exp(-2 * local[student]))
         + sum(local[horseshoe] - log1p_exp(2 * local[horseshoe])) - 0.5 * dot_self(local[gauss]);
}
