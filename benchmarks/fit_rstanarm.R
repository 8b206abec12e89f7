# Rscript fit_rstanarm.R TOOL FAMILY PRIOR DATA FOLDER: the counterpart of fit_python.py.
arguments <- commandArgs(trailingOnly = TRUE)
family <- arguments[2]
out <- arguments[5]
suppressMessages(library(rstanarm))
options(mc.cores = 2)
data <- read.csv(arguments[4])
slopes <- ncol(data) - 1
nonzero <- min(5, slopes / 2)
weak <- student_t(3, 0, if (family == "bernoulli") 2.5 else 10)
prior <- switch(arguments[3],
  weak = weak,
  lasso = lasso(),
  horseshoe = hs(global_scale = nonzero / (slopes - nonzero) / sqrt(nrow(data)), slab_scale = 2)
)

fit <- function(seed, iterations) {
  stan_glm(y ~ ., data = data, family = if (family == "bernoulli") binomial() else gaussian(),
           prior = prior, prior_intercept = weak, prior_aux = student_t(3, 0, 10),
           QR = arguments[1] == "rstanarm-qr", iter = iterations, seed = seed, refresh = 0)
}

invisible(suppressWarnings(fit(1, 10)))
invisible(file.create(file.path(out, "started")))
began <- Sys.time()
for (seed in 1:5) {
  seconds <- system.time(result <- fit(seed, 2000))[["elapsed"]]
  draws <- as.data.frame(result)
  names(draws)[1] <- "Intercept"
  write.csv(draws, file.path(out, paste0(seed, ".csv")), row.names = FALSE)
  cat(seconds, rstan::get_num_divergent(result$stanfit), file = file.path(out, paste0(seed, ".txt")))
  if (difftime(Sys.time(), began, units = "secs") > 20) break
}
