// A grouping factor has J levels with q effects each. Given sigma, one level's effects are
// Lambda * w, with w ~ normal(0, sigma): Lambda is the root of their covariance, divided by sigma.
// A level's rows have the information H = Z'Z about them and the score s = Z'r, for residuals r.
// With L L' = I + Lambda' H Lambda, the posterior of w is then normal:
//
//   w = L'^-1 (t + sigma * z),   t = L^-1 Lambda' s,   z ~ normal(0, 1).
//
// Every level has its own small L. The functions loop over its entries, on vectors over the levels.

// Each row is a standard deviation times a unit vector, whose angles are partial correlations.
matrix relative_root(int factor, vector hyperparameters, vector free, real sigma, data array[] int q,
                     data array[,] int sd_index, data array[,,] int cor_index) {
  matrix[q[factor], q[factor]] Lambda = rep_matrix(0, q[factor], q[factor]);
  for (a in 1 : q[factor]) {
    real remaining = signed_sd(hyperparameters, free, sd_index[factor, a]) / sigma;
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

// The same for one effect a level that follows an AR(1) process, with `gap` steps of time from each level
// to the next. I is then the tridiagonal precision of that process, and L has one band below its diagonal.
vector series_effects_lp(vector z, vector score, real lambda, real sigma, real ar, data vector gap,
                         data vector information) {
  int J = rows(z);
  vector[J] phi; // the correlation with the level before
  vector[J] precision; // given that level
  vector[J] L;
  vector[J] band;
  vector[J] t;
  vector[J] w; // over sigma
  for (j in 1 : J) {
    phi[j] = j == 1 ? 0 : j > 2 && gap[j] == gap[j - 1] ? phi[j - 1] : pow(ar, gap[j]);
    precision[j] = inv(1 - square(phi[j]));
  }
  real lambda_squared = square(lambda);
  real unit = lambda / sigma;
  for (j in 1 : J) {
    real diagonal = fma(lambda_squared, information[j], precision[j]) + (j < J ? precision[j + 1] - 1 : 0);
    band[j] = j == 1 ? 0 : -phi[j] * precision[j] / L[j - 1];
    L[j] = sqrt(diagonal - square(band[j]));
    t[j] = (unit * score[j] - (j == 1 ? 0 : band[j] * t[j - 1])) / L[j];
  }
  real squares = 0;
  w[J] = (t[J] + z[J]) / L[J];
  for (back in 2 : J) {
    int j = J + 1 - back;
    w[j] = (t[j] + z[j] - band[j + 1] * w[j + 1]) / L[j];
    squares += square(w[j + 1] - phi[j + 1] * w[j]) * precision[j + 1];
  }
  target += 0.5 * (sum(log(precision)) - squares - square(w[1])) - sum(log(L));
  return w * (sigma * lambda);
}

// Levels that are related, or that share their rows, are independent along the columns of a `rotation`.
// Those take the place of the levels until here. The matrix is padded with zeros.
vector rotated(vector effects, data matrix rotation) {
  vector[cols(rotation)] padded = append_row(effects, zeros_vector(cols(rotation) - rows(effects)));
  vector[rows(rotation)] of_levels = rotation * padded;
  return head(of_levels, rows(effects));
}

// What the sampled effects take from the eliminated factor's score, along its directions if it has any.
vector crossed_score(vector sampled, data vector value, data array[] int column, data array[] int start,
                     int rotation_index, data array[] matrix rotations) {
  int n = size(start) - 1;
  vector[n] of_levels = csr_matrix_times_vector(n, rows(sampled), value, column, start, sampled);
  if (!rotation_index) {
    return of_levels;
  }
  return (of_levels' * rotations[rotation_index])'; // no other factor then has one, so it is not padded
}

matrix levels_of(data matrix information, int first, int n) {
  return information[first : (first + n - 1)];
}

vector column_of(data matrix information, int first, int n) {
  return information[first : (first + n - 1), 1];
}

// Those of every factor after the first. Each is whitened as if it were the only one.
vector sampled_effects_lp(vector z, vector score, vector hyperparameters, vector free, real sigma,
                          data array[] int J, data array[] int q, data array[,] int sd_index,
                          data array[,,] int cor_index, data matrix information, data array[] int ar_index,
                          data matrix gap, data array[] int rotation_index, data array[] matrix rotations) {
  vector[rows(z)] effects;
  int first = 1;
  int first_level = 1;
  for (f in 2 : size(J)) {
    int n = J[f] * q[f];
    vector[n] its_z = segment(z, first, n);
    vector[n] its_score = segment(score, first, n);
    matrix[q[f], q[f]] Lambda = relative_root(f, hyperparameters, free, sigma, q, sd_index, cor_index);
    vector[n] its_effects;
    if (ar_index[f]) {
      its_effects = series_effects_lp(its_z, its_score, Lambda[1, 1], sigma, hyperparameters[ar_index[f]],
                                      column_of(gap, first_level, n), column_of(information, first_level, n));
    } else {
      its_effects = effects_lp(its_z, its_score, Lambda, sigma, levels_of(information, first_level, J[f]));
    }
    if (rotation_index[f]) {
      its_effects = rotated(its_effects, rotations[rotation_index[f]]);
    }
    effects[first : (first + n - 1)] = its_effects;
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
