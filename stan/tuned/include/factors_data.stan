// The grouping factors that are not in theta: see factors.stan. The first is the eliminated one, and
// has no levels if none can be. The rest are sampled. A score is a matrix times [theta - location; 1].
int<lower=0> n_factors;
int<lower=0> most_q;
array[n_factors] int J;
array[n_factors] int q;
array[n_factors, most_q] int sd_index;
array[n_factors, most_q, most_q] int cor_index;
int<lower=0> n_eliminated; // effects
int<lower=0> n_sampled;
matrix[n_factors ? J[1] : 0, n_factors ? q[1] * q[1] : 0] eliminated_information;
matrix[n_factors > 1 ? sum(J[2 : ]) : 0, most_q * most_q] sampled_information;
matrix[n_eliminated, K + 1] eliminated_score;
matrix[n_sampled, K + 1] sampled_score; // with all the other factors integrated out

// Levels that are not independent. An index is 0 where a factor has no such thing.
array[n_factors] int<lower=0, upper=H> ar_index;
matrix[rows(sampled_information), 1] sampled_gap;
int<lower=0> n_rotations;
int<lower=0> most_rotated;
array[n_factors] int<lower=0, upper=n_rotations> rotation_index;
array[n_rotations] matrix[most_rotated, most_rotated] rotations;

// Z_eliminated' Z_sampled in compressed sparse rows, by which the sampled effects change the score.
int<lower=0> n_crossed;
vector[n_crossed] crossed_value;
array[n_crossed] int crossed_column;
array[n_crossed ? n_eliminated + 1 : 0] int crossed_start;
