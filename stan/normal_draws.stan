// Draws from a normal distribution whose mean and standard deviation are known.
parameters {
  real y;
}
model {
  y ~ normal(0, 1);
}
