array[K] int scale_place; // in [1; scalars]
for (k in 1 : K) {
  scale_place[k] = scale_index[k] + 1;
}
array[size(gauss) + size(locally_scaled)] int conditionally_normal = append_array(gauss, locally_scaled);
int any_learned_scale = max(scale_index) > 0 || n_local > 0;
vector[n_fixed] fixed_location = location[1 : n_fixed] + fixed_mean;

// The scalars follow a straight curve, so their coordinates are an affine map.
matrix[H, H] affine_map = linear_map;
affine_map[ : , 1] = knot_slopes[1];
