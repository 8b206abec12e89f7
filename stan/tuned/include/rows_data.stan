// The rows. For the Gaussian family they are the rows of the QR factor of [X y], which has the
// same sum of squares at every theta; `folded` counts the observations that this leaves out.
int family;
int<lower=1> N;
matrix[N, K] X;
vector[N] y;
array[N] int count;
array[N] int trials;
vector[N] shift;
int<lower=1> runs;
array[runs] int run_end;
vector[runs] run_weight;
real folded;
