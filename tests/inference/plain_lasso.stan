// The lasso as it is stated, for the tuned program to be held to.
data {
  int N;
  int P;
  matrix[N, P] X;
  vector[N] y;
}
parameters {
  real alpha;
  vector[P] beta;
  real<lower=0> sigma;
  real<lower=0> lambda;
}
model {
  sigma ~ student_t(3, 0, 10);
  alpha ~ student_t(3, 0, 10);
  lambda ~ gamma(1, 1);
  beta ~ double_exponential(0, lambda);
  y ~ normal(alpha + X * beta, sigma);
}
