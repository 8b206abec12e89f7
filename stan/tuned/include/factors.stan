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
matrix relative_root(int factor, vector hyperparameters, vector free, real sigma, data array[] int q,
                     data array[,] int sd_index, data array[,,] int cor_index) {
  matrix[q[factor], q[factor]] Lambda = rep_matrix(0, q[factor], q[factor]);
  for (a in 1 : q[factor]) {
    int place = sd_index[factor, a];
    real remaining = hyperparameters[place] / (free[place] < 0 ? -sigma : sigma);
    for (b in 1 : (a - 1)) {
      if (cor_index[factor, a, b]) {
        real below = Phi(free[cor_index[factor, a, b]]);
        real above = Phi(-free[cor_index[factor, a, b]]);
        Lambda[a, b] = remaining * (below - above);
        remaining *= 2 * sqrt(below * above);
      }
    }
    Lambda[a, a] = remaining;
  }
  return Lambda;
}

// Each row of `information` is one level's H, flattened and padded. Only the lower triangle of L is set.
array[,] vector level_roots(matrix Lambda, data matrix information) {
  int q = rows(Lambda);
  vector[cols(information)] products = rep_vector(0, cols(information));
  array[q, q] vector[rows(information)] L;
  for (b in 1 : q) {
    for (a in b : q) {
      for (c in 1 : q) {
        for (e in 1 : q) {
          products[(c - 1) * q + e] = Lambda[e, a] * Lambda[c, b];
        }
      }
      vector[rows(information)] entry = information * products;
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

// Below, the effects of a factor are q vectors over its levels. This is t / sigma.
array[] vector whitened_scores(array[,] vector L, vector score, matrix Lambda, real sigma) {
  int q = rows(Lambda);
  int J = rows(score) %/% q;
  array[q] vector[J] t;
  for (a in 1 : q) {
    vector[J] rest;
    for (b in a : q) {
      vector[J] part = segment(score, (b - 1) * J + 1, J);
      rest = b == a ? part * (Lambda[b, a] / sigma) : fma(part, Lambda[b, a] / sigma, rest);
    }
    for (b in 1 : (a - 1)) {
      rest -= L[a, b] .* t[b];
    }
    t[a] = rest ./ L[a, a];
  }
  return t;
}

// What integrating the effects out adds to the log likelihood. Each level counts `multiplicity` times
// in the determinant.
real eliminated_log_likelihood(vector score, matrix Lambda, real sigma, data matrix information,
                               data vector multiplicity) {
  int q = rows(Lambda);
  array[q, q] vector[rows(information)] L = level_roots(Lambda, information);
  array[q] vector[rows(information)] t = whitened_scores(L, score, Lambda, sigma);
  real total = 0;
  for (a in 1 : q) {
    total += 0.5 * dot_self(t[a]) - dot_product(multiplicity, log(L[a, a]));
  }
  return total;
}

// The effects, column after column, from their standard scores z. Their prior and the Jacobian of
// the change of variables are added to the target.
vector effects_lp(vector z, vector score, matrix Lambda, real sigma, data matrix information) {
  int J = rows(information);
  int q = rows(Lambda);
  array[q, q] vector[J] L = level_roots(Lambda, information);
  array[q] vector[J] w = whitened_scores(L, score, Lambda, sigma); // and soon w / sigma
  vector[J * q] effects;
  for (back in 1 : q) {
    int a = q + 1 - back;
    vector[J] rest = segment(z, (a - 1) * J + 1, J);
    rest += w[a];
    for (b in (a + 1) : q) {
      rest -= L[b, a] .* w[b];
    }
    w[a] = rest ./ L[a, a];
    target += -0.5 * dot_self(w[a]) - sum(log(L[a, a]));
  }
  for (a in 1 : q) {
    vector[J] column = w[1] * (sigma * Lambda[a, 1]);
    for (b in 2 : a) {
      column = fma(w[b], sigma * Lambda[a, b], column);
    }
    effects[((a - 1) * J + 1) : (a * J)] = column;
  }
  return effects;
}

matrix levels_of(data matrix information, int first, int n) {
  return information[first : (first + n - 1)];
}

// Those of every factor after the first. Each is whitened as if it were the only one.
vector sampled_effects_lp(vector z, vector score, vector hyperparameters, vector free, real sigma,
                          data array[] int J, data array[] int q, data array[,] int sd_index,
                          data array[,,] int cor_index, data matrix information) {
  vector[rows(z)] effects;
  int first = 1;
  int first_level = 1;
  for (f in 2 : size(J)) {
    int n = J[f] * q[f];
    vector[n] its_z = segment(z, first, n);
    vector[n] its_score = segment(score, first, n);
    effects[first : (first + n - 1)] = effects_lp(its_z, its_score,
        relative_root(f, hyperparameters, free, sigma, q, sd_index, cor_index), sigma,
        levels_of(information, first_level, J[f]));
    first += n;
    first_level += J[f];
  }
  return effects;
}

// The lower triangle of each level's Lambda (L L')^-1 Lambda', entry after entry: the posterior
// covariance of its effects, over sigma^2.
vector posterior_covariances(matrix Lambda, data matrix information) {
  int J = rows(information);
  int q = rows(Lambda);
  array[q, q] vector[J] L = level_roots(Lambda, information);
  array[q, q] vector[J] root;
  vector[(J * q * (q + 1)) %/% 2] entries;
  int done = 0;
  real one = 1;
  for (a in 1 : q) {
    vector[J * q] unit_score = rep_vector(0, J * q);
    unit_score[((a - 1) * J + 1) : (a * J)] = rep_vector(one, J);
    root[a] = whitened_scores(L, unit_score, Lambda, one);
    for (b in 1 : a) {
      vector[J] entry = root[a, 1] .* root[b, 1];
      for (c in 2 : q) {
        entry += root[a, c] .* root[b, c];
      }
      entries[(done + 1) : (done + J)] = entry;
      done += J;
    }
  }
  return entries;
}
