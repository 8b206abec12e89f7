// Correlated residuals and one block of structured effects, written as the models are stated. The
// priors of the population terms and of the residuals' SDs are left to the test.
data {
  int is_poisson;
  int N;
  vector[N] y;
  array[N] int count;
  vector[N] shift;
  int K;
  matrix[N, K] X;
  int residuals; // 0 independent, 1 AR(1), 2 unstructured
  array[N] int series;
  array[N] int time;
  int V;
  int across; // 0 independent, 1 known, 2 AR(1), 3 random walk, 4 BYM2, 5 Gaussian process
  int J;
  matrix[N, J] Z;
  int S;
  array[J] int part; // which SD each effect has
  matrix[J, J] known;
  vector[J] position; // a level's time, or a wave's frequency
  int P;
  array[P, 2] int pair;
  real scaling;
  real mean_log_length;
  real sd_log_length;
  real lkj_shape;
}
parameters {
  vector[K] theta;
  vector<lower=0>[V] sigma;
  real<lower=-1, upper=1> ar;
  corr_matrix[V] cor;
  vector<lower=0>[S] sd;
  real shape; // a correlation in time, a spatial share or a length
  vector[J] u;
  vector[J] spatial; // its part of u
}
model {
  sd ~ student_t(3, 0, 2.5);
  cor ~ lkj_corr(lkj_shape);
  if (across == 0) {
    u ~ normal(0, sd[part]);
  } else if (across == 1) {
    u ~ multi_normal(zeros_vector(J), square(sd[1]) * known);
  } else if (across == 2) {
    matrix[J, J] C;
    for (a in 1 : J) {
      for (b in 1 : J) {
        C[a, b] = square(sd[1]) * pow(shape, abs(position[a] - position[b]));
      }
    }
    u ~ multi_normal(zeros_vector(J), C);
  } else if (across == 3) {
    for (j in 2 : J) {
      target += normal_lpdf(u[j] | u[j - 1], sd[1] * scaling * sqrt(position[j] - position[j - 1]));
    }
  } else if (across == 4) {
    real step_sd = sd[1] * sqrt(shape) * scaling;
    target += -0.5 * dot_self((spatial[pair[ : , 1]] - spatial[pair[ : , 2]]) / step_sd) - (J - 1) * log(step_sd);
    target += normal_lpdf(u | spatial, sd[1] * sqrt(1 - shape));
  } else {
    real kappa = sqrt(5) / shape;
    u ~ normal(0, sd[1] * scaling * sqrt(16.0 / 3 * kappa ^ 5 * (square(kappa) + square(position)) ^ -3));
    shape ~ lognormal(mean_log_length, sd_log_length);
  }

  vector[N] eta = shift + X * theta + Z * u;
  if (is_poisson) {
    count ~ poisson_log(eta);
  } else {
    matrix[N, N] Sigma = rep_matrix(0, N, N);
    for (a in 1 : N) {
      for (b in 1 : N) {
        if (residuals == 0) {
          Sigma[a, b] = (a == b) * square(sigma[1]);
        } else if (series[a] == series[b] && residuals == 1) {
          Sigma[a, b] = square(sigma[1]) * pow(ar, abs(time[a] - time[b]));
        } else if (series[a] == series[b]) {
          Sigma[a, b] = sigma[time[a]] * sigma[time[b]] * cor[time[a], time[b]];
        }
      }
    }
    y ~ multi_normal(eta, Sigma);
  }
}
