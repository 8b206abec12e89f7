// A Student-t and the horseshoe are normals whose scales are unknown. `local` is the logarithm of
// each coefficient's own factor, and the last two scalars of a horseshoe are tau / sigma and the slab.
// The scale of the `guided` coefficient, if any, is instead the last scalar.
vector mixture_scales(vector local, vector scalars, real sigma, data vector scale,
                      data array[] int student, data array[] int horseshoe, int guided) {
  vector[rows(local)] s = scale;
  if (guided) {
    s[guided] = scalars[rows(scalars)];
  }
  s[student] = scale[student] .* exp(local[student]);
  if (size(horseshoe) > 0) {
    real tau = sigma * scalars[rows(scalars) - 1];
    real slab = scalars[rows(scalars)];
    s[horseshoe] = inv_sqrt(exp(-2 * local[horseshoe]) / square(tau) + inv_square(slab));
  }
  return s;
}

// On the log scale: sqrt(df / chi-square) for a Student-t, and a half-Cauchy for the horseshoe.
// A normal has no factor, so its entry is a standard normal that touches nothing.
real local_log_prior(vector local, data vector df, data array[] int student,
                     data array[] int gauss, data array[] int horseshoe) {
  return -dot_product(df[student], local[student] + 0.5 * exp(-2 * local[student]))
         + sum(local[horseshoe] - log1p_exp(2 * local[horseshoe])) - 0.5 * dot_self(local[gauss]);
}
