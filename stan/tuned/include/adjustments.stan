// What theta follows. For the chance p of an extra zero that is -log(1 - p), which levels off where
// the log odds go on and nothing else changes.
vector followed(vector free, data vector upper_bound) {
  vector[rows(free)] x = free;
  for (h in 1 : rows(free)) {
    if (!is_inf(upper_bound[h])) {
      x[h] = log1p_exp(free[h]);
    }
  }
  return x;
}

// See adjustments_data.stan. The result is theta within its bounds, and the log Jacobian of that.
tuple(vector, real) within_bounds(vector theta, data array[] int bounded, data vector low,
                                  data vector high, data vector width, data vector shift,
                                  data matrix map, data matrix theta_on_bounded) {
  vector[size(bounded)] before = theta[bounded];
  vector[size(bounded)] x = shift + map * before;
  vector[size(bounded)] inside;
  real log_jacobian = 0;
  for (b in 1 : size(bounded)) {
    if (is_inf(low[b])) {
      inside[b] = high[b] - width[b] * log1p_exp((high[b] - x[b]) / width[b]);
    } else {
      inside[b] = low[b] + width[b] * log1p_exp((x[b] - low[b]) / width[b]);
      log_jacobian += log_inv_logit((x[b] - low[b]) / width[b]);
      if (!is_inf(high[b])) {
        inside[b] -= width[b] * log1p_exp((x[b] - high[b]) / width[b]);
      }
    }
    if (!is_inf(high[b])) {
      log_jacobian += log_inv_logit((high[b] - x[b]) / width[b]);
    }
  }
  vector[rows(theta)] moved = theta + theta_on_bounded * (inside - before);
  moved[bounded] = inside;
  return (moved, log_jacobian);
}
