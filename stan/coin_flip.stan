// The bias of a coin that showed y heads in N tosses.
data {
  int<lower=0> N;
  int<lower=0, upper=N> y;
  real<lower=0> a;
  real<lower=0> b;
}
parameters {
  real<lower=0, upper=1> theta;
}
model {
  theta ~ beta(a, b);
  y ~ binomial(N, theta);
}
