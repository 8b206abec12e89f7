# Rscript fit_rstanarm.R TOOL FAMILY PRIOR DATA FOLDER: the counterpart of fit_python.py.
arguments <- commandArgs(trailingOnly = TRUE)
family <- arguments[2]
out <- arguments[5]
suppressMessages(library(rstanarm))
options(mc.cores = 2)
data <- read.csv(arguments[4])
slopes <- ncol(data) - 1
nonzero <- min(5, slopes / 2)

# Its own weak priors are faster for it than our Student-t, and give the same posterior here.
# mean_PPD would simulate every row at every draw, which no other tool is asked to do.
options <- list(family = if (family == "bernoulli") binomial() else gaussian(),
                QR = arguments[1] == "rstanarm-qr", mean_PPD = FALSE, refresh = 0)
options$prior <- switch(arguments[3],
  lasso = lasso(),
  horseshoe = hs(global_scale = nonzero / (slopes - nonzero) / sqrt(nrow(data)), slab_scale = 2)
)

fit <- function(rows, ...) do.call("stan_glm", c(list(y ~ ., data = quote(rows), ...), options))

invisible(suppressWarnings(fit(head(data, 200), iter = 10)))
invisible(file.create(file.path(out, "started")))
began <- Sys.time()
for (seed in 1:5) {
  seconds <- system.time(result <- fit(data, seed = seed))[["elapsed"]]
  draws <- as.data.frame(result)
  names(draws)[1] <- "Intercept"
  write.csv(draws, file.path(out, paste0(seed, ".csv")), row.names = FALSE)
  cat(seconds, rstan::get_num_divergent(result$stanfit), file = file.path(out, paste0(seed, ".txt")))
  if (difftime(Sys.time(), began, units = "secs") > 20) break
}
