// Bayesian ridge: the coefficients share a scale, lambda, that is learned from the data.
data {
  int<lower=1> N;
  int<lower=0> P;
  matrix[N, P] X;
  vector[N] y;
  real<lower=0> tau;
}
parameters {
  real<lower=0> lambda;
  real alpha;
  vector[P] beta;
  real<lower=0> sigma;
}
model {
  sigma ~ student_t(3, 0, 10);
  alpha ~ student_t(3, 0, 10);
  lambda ~ gamma(tau, 1);
  beta ~ normal(0, lambda);
  y ~ normal(alpha + X * beta, sigma);
}
