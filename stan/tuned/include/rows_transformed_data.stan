// The fused functions take counts as integers.
int n_counts = fused && (is_count(family) || family == BERNOULLI() || family == BINOMIAL()) ? N : 0;
array[n_counts] int whole_y = to_int(to_array_1d(head(y, n_counts)));
array[n_counts] int whole_trials = to_int(to_array_1d(head(trials, n_counts)));
int n_own_rows = n_predicted ? max(N, 1) : 1;
