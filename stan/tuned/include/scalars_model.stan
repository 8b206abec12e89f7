// The priors of the scalars.
target += scalars_log_prior(scalars, free, lower_bound, upper_bound, scalar_kind, scalar_df,
                            scalar_location, scalar_scale, scalar_shape, scalar_rate, scalar_a, scalar_b);
