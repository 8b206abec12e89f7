// A line through the data, under flat priors.
data {
  int<lower=1> N;
  vector[N] X;
  vector[N] y;
}
parameters {
  real alpha;
  real beta;
  real<lower=0> sigma;
}
model {
  y ~ normal(alpha + X * beta, sigma);
}
