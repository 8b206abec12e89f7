// See adjustments_data.stan. Both maps are triangular, and only the bending has a Jacobian.
if (n_following) {
  theta += following_slope * (followed(free, upper_bound) - followed_centre);
}
if (n_bounded) {
  real log_jacobian;
  (theta, log_jacobian) = within_bounds(theta, bounded, bounded_lower, bounded_upper, bend_width,
                                        bounded_shift, bounded_map, theta_on_bounded);
  jacobian += log_jacobian;
}
