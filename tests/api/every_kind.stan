// Echoes data of every kind, and fails in a chosen share of its generated quantities.
data {
  tuple(real, array[2] int) pair;
  array[2] tuple(real, vector[2]) nested;
  complex z;
  complex_vector[2] w;
  vector[3] gappy;
  real failing;
}
parameters {
  real<lower=0> x;
}
model {
  // Exceptions here only reject a proposal.
  if (x > 6) reject("a rejected proposal");
  x ~ lognormal(0, 0.3);
}
generated quantities {
  real total = pair.1 + sum(pair.2) + nested[1].1 + nested[2].1 + nested[2].2[2];
  complex product = z * w[2];
  int gaps = is_nan(gappy[1]) + is_nan(gappy[2]) + is_inf(gappy[3]);
  matrix[2, 3] grid = x * [[1, 2, 3], [4, 5, 6]];
  vector[2] log_lik = [normal_lpdf(0 | x, 1), normal_lpdf(1 | x, 1)]';
  real noisy = normal_rng(x, uniform_rng(0, 1) < failing ? -1 : 1);
}
