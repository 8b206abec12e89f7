// A grouping factor has J levels with q effects each. Given sigma, one level's effects are
// Lambda * w, with w ~ normal(0, sigma): Lambda is the root of their covariance, divided by sigma.
// A level's rows have the information H = Z'Z about them and the score s = Z'r, for residuals r.
// With L L' = I + Lambda' H Lambda, the posterior of w is then normal:
//
//   w = L'^-1 (t + sigma * z),   t = L^-1 Lambda' s,   z ~ normal(0, 1).
//
// Every level has its own small L. The functions loop over its entries, on vectors over the levels.

// Each row is a standard deviation times a unit vector, whose angles are partial correlations.
// The standard deviation keeps the sign of its free value, which makes zero an ordinary point.
matrix relative_root(int q, vector scalars, vector free, real sigma, data array[] int sd_index,
                     data array[,] int cor_index) {
  matrix[q, q] Lambda = rep_matrix(0, q, q);
  for (a in 1 : q) {
    real remaining = scalars[sd_index[a]] / (free[sd_index[a]] < 0 ? -sigma : sigma);
    for (b in 1 : (a - 1)) {
      if (cor_index[a, b]) {
        real below = Phi(free[cor_index[a, b]]);
        real above = Phi(-free[cor_index[a, b]]);
        Lambda[a, b] = remaining * (below - above);
        remaining *= 2 * sqrt(below * above);
      }
    }
    Lambda[a, a] = remaining;
  }
  return Lambda;
}

// Each row of `information` is one level's H, flattened. Only the lower triangle of L is set.
array[,] vector level_factors(matrix Lambda, data matrix information) {
  int q = rows(Lambda);
  array[q, q] vector[rows(information)] L;
  for (b in 1 : q) {
    for (a in b : q) {
      vector[rows(information)] entry = information * to_vector(col(Lambda, a) * col(Lambda, b)');
      for (c in 1 : (b - 1)) {
        entry -= L[a, c] .* L[b, c];
      }
      if (a == b) {
        L[a, b] = sqrt(entry + 1);
      } else {
        L[a, b] = entry ./ L[b, b];
      }
    }
  }
  return L;
}

// L^-1 x, where each row of x belongs to one level.
matrix forward_solve(array[,] vector L, matrix x) {
  matrix[rows(x), cols(x)] solved;
  for (a in 1 : cols(x)) {
    vector[rows(x)] rest = col(x, a);
    for (b in 1 : (a - 1)) {
      rest -= L[a, b] .* col(solved, b);
    }
    solved[ : , a] = rest ./ L[a, a];
  }
  return solved;
}

// L'^-1 x.
matrix back_solve(array[,] vector L, matrix x) {
  matrix[rows(x), cols(x)] solved;
  for (a in reverse(linspaced_int_array(cols(x), 1, cols(x)))) {
    vector[rows(x)] rest = col(x, a);
    for (b in (a + 1) : cols(x)) {
      rest -= L[b, a] .* col(solved, b);
    }
    solved[ : , a] = rest ./ L[a, a];
  }
  return solved;
}

// The effects, column after column, from their standard scores z. Their prior and the Jacobian of
// the change of variables are added to the target.
vector effects_lp(vector z, vector score, matrix Lambda, real sigma, data matrix information) {
  int J = rows(information);
  int q = rows(Lambda);
  array[q, q] vector[J] L = level_factors(Lambda, information);
  matrix[J, q] standard = back_solve(L, forward_solve(L, to_matrix(score, J, q) * (Lambda / sigma))
                                        + to_matrix(z, J, q));
  target += -0.5 * dot_self(to_vector(standard));
  for (a in 1 : q) {
    target += -sum(log(L[a, a]));
  }
  return to_vector(standard * (sigma * Lambda'));
}

// The lower triangle of each level's Lambda (L L')^-1 Lambda', entry after entry: the posterior
// covariance of its effects, over sigma^2.
vector posterior_covariances(matrix Lambda, data matrix information) {
  int J = rows(information);
  int q = rows(Lambda);
  array[q, q] vector[J] L = level_factors(Lambda, information);
  array[q] matrix[J, q] root;
  vector[(J * q * (q + 1)) %/% 2] entries;
  int done = 0;
  for (a in 1 : q) {
    root[a] = forward_solve(L, rep_matrix(Lambda[a], J));
    for (b in 1 : a) {
      entries[(done + 1) : (done + J)] = rows_dot_product(root[a], root[b]);
      done += J;
    }
  }
  return entries;
}
