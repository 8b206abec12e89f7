// Regression with weakly informative priors, meant for standardised data.
data {
  int<lower=1> N;
  int<lower=0> P;
  matrix[N, P] X;
  vector[N] y;
}
parameters {
  real alpha;
  vector[P] beta;
  real<lower=0> sigma;
}
model {
  alpha ~ student_t(3, 0, 10);
  beta ~ student_t(3, 0, 10);
  sigma ~ student_t(3, 0, 10);
  y ~ normal(alpha + X * beta, sigma);
}
