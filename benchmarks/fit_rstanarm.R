# Rscript fit_rstanarm.R TOOL FAMILY PRIOR TERMS DATA FOLDER: the counterpart of fit_python.py.
arguments <- commandArgs(trailingOnly = TRUE)
family <- arguments[2]
terms <- arguments[4]
out <- arguments[6]
suppressMessages(library(rstanarm))
options(mc.cores = 2)
data <- read.csv(arguments[5])
slopes <- ncol(data) - 1
nonzero <- min(5, slopes / 2)

# Its own weak priors are faster for it than our Student-t, and give the same posterior here.
# mean_PPD would simulate every row at every draw, which no other tool is asked to do.
options <- list(family = if (family == "gaussian") gaussian() else binomial(),
                QR = arguments[1] == "rstanarm-qr", mean_PPD = FALSE, refresh = 0)
options$prior <- switch(arguments[3],
  lasso = lasso(),
  horseshoe = hs(global_scale = nonzero / (slopes - nonzero) / sqrt(nrow(data)), slab_scale = 2)
)

grouped <- terms != "."
if (grouped) options$mean_PPD <- NULL  # stan_glmer does not take it
formula <- as.formula(paste(if (family == "binomial") "cbind(y, n - y)" else "y", "~", terms))
fit <- function(rows, ...) {
  do.call(if (grouped) "stan_glmer" else "stan_glm", c(list(formula, data = quote(rows), ...), options))
}

invisible(suppressWarnings(fit(if (grouped) data else head(data, 200), iter = 10)))
invisible(file.create(file.path(out, "started")))
began <- Sys.time()
for (seed in 1:5) {
  seconds <- system.time(result <- fit(data, seed = seed))[["elapsed"]]
  draws <- as.data.frame(result)
  draws <- draws[!startsWith(names(draws), "b[")]  # the effects of the levels
  names(draws)[1] <- "Intercept"
  write.csv(draws, file.path(out, paste0(seed, ".csv")), row.names = FALSE)
  cat(seconds, rstan::get_num_divergent(result$stanfit), file = file.path(out, paste0(seed, ".txt")))
  if (difftime(Sys.time(), began, units = "secs") > 20) break
}
