// Two grouping factors and a smooth, written as the model is stated. The priors of the population
// terms, and of the family's parameters, are left to the test.
data {
  int family; // 1 Gaussian, 2 Poisson, 3 Student-t
  int N;
  vector[N] y;
  array[N] int count;
  vector[N] weight;
  vector[N] shift;
  int K;
  matrix[N, K] X;
  int K_line;
  matrix[N, K_line] X_line;
  real line_scale;
  int K_wiggle;
  matrix[N, K_wiggle] X_wiggle;
  int J_a;
  int q_a;
  array[N] int level_a;
  matrix[N, q_a] Z_a;
  int J_b;
  int q_b;
  array[N] int level_b;
  matrix[N, q_b] Z_b;
}
parameters {
  vector[K] theta;
  real<lower=0> sigma;
  real<lower=0> nu;
  vector[K_line] line;
  vector[K_wiggle] wiggle;
  real<lower=0> sd_wiggle;
  vector<lower=0>[q_a] sd_a;
  corr_matrix[q_a] cor_a;
  array[J_a] vector[q_a] a;
  vector<lower=0>[q_b] sd_b;
  corr_matrix[q_b] cor_b;
  array[J_b] vector[q_b] b;
}
model {
  line ~ student_t(3, 0, line_scale);
  wiggle ~ normal(0, sd_wiggle);
  sd_wiggle ~ student_t(3, 0, 2.5);
  sd_a ~ student_t(3, 0, 2.5);
  sd_b ~ student_t(3, 0, 2.5);
  cor_a ~ lkj_corr(1);
  cor_b ~ lkj_corr(1);
  a ~ multi_normal(zeros_vector(q_a), quad_form_diag(cor_a, sd_a));
  b ~ multi_normal(zeros_vector(q_b), quad_form_diag(cor_b, sd_b));
  for (n in 1 : N) {
    real eta = shift[n] + X[n] * theta + X_line[n] * line + X_wiggle[n] * wiggle
               + Z_a[n] * a[level_a[n]] + Z_b[n] * b[level_b[n]];
    if (family == 1) {
      target += weight[n] * normal_lpdf(y[n] | eta, sigma);
    } else if (family == 2) {
      target += weight[n] * poisson_log_lpmf(count[n] | eta);
    } else {
      target += weight[n] * student_t_lpdf(y[n] | nu, eta, sigma);
    }
  }
}
