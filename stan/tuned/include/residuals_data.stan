// Of residuals.stan. A kind is a length of gap, or a pattern of visits. There are none if the rows are
// independent.
int<lower=0> n_kinds;
vector[n_kinds] kind_count;
int<lower=0, upper=H> residual_ar_index;
vector[residual_ar_index ? n_kinds : 0] kind_gap;
int<lower=0> n_pairs;
array[n_pairs] int pair_kind;
array[n_pairs] int pair_earlier;
array[n_pairs] int pair_later;
int<lower=0> n_weights; // of serial_weights, if the whitening follows them
matrix[n_weights ? K * (K + 1) : 0, n_weights] gram_by_weight;

int<lower=0> n_times;
array[n_times] int<lower=1, upper=H> time_sigma_index;
array[1, n_times, n_times] int time_cor_index;
array[n_times ? n_kinds : 0, n_times] int kind_visits;
array[n_times ? n_kinds : 0] int kind_n_visits;
array[n_times ? n_kinds : 0] int kind_n_subjects;
