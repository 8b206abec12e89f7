# Rscript fit_brms.R TOOL FAMILY PRIOR TERMS DATA FOLDER: the counterpart of fit_python.py.
# It has brms's own priors. Further formulas in TERMS follow a semicolon.
arguments <- commandArgs(trailingOnly = TRUE)
out <- arguments[6]
# conda-forge's rstan must be told that its TBB is of the new kind.
writeLines("CXX17FLAGS += -DTBB_INTERFACE_NEW", makevars <- file.path(out, "Makevars"))
Sys.setenv(R_MAKEVARS_USER = makevars)
suppressMessages(library(brms))
options(mc.cores = 2)
data <- read.csv(arguments[5])
matrices <- list()
if (file.exists(beside <- file.path(dirname(arguments[5]), "matrix.csv"))) {
  matrices$M <- as.matrix(read.csv(beside, check.names = FALSE))
  rownames(matrices$M) <- colnames(matrices$M)
}
formulas <- lapply(strsplit(paste("y ~", arguments[4]), ";")[[1]], as.formula)
compiled <- brm(do.call(bf, formulas), data, family = arguments[2], data2 = matrices, chains = 0)
invisible(file.create(file.path(out, "started")))
began <- Sys.time()
for (seed in 1:5) {
  seconds <- system.time(
    result <- update(compiled, chains = 4, seed = seed, refresh = 0, recompile = FALSE)
  )[["elapsed"]]
  draws <- as.data.frame(result)
  draws <- draws[grepl("^(b_|sd|sigma|ar|cortime|rhocar)", names(draws))]
  write.csv(draws, file.path(out, paste0(seed, ".csv")), row.names = FALSE)
  cat(seconds, rstan::get_num_divergent(result$fit), file = file.path(out, paste0(seed, ".txt")))
  if (difftime(Sys.time(), began, units = "secs") > 20) break
}
