# Rscript classical.R TOOL FORMULA FAMILY DATA: the seconds that a warm classical fit takes.
# For mice, FAMILY is the number of tables.
arguments <- commandArgs(trailingOnly = TRUE)
tool <- arguments[1]
formula <- as.formula(arguments[2])
family <- arguments[3]
data <- read.csv(arguments[4], stringsAsFactors = TRUE)

run <- switch(tool,
  glmmTMB = function() glmmTMB::glmmTMB(formula, data, family = family),
  lme4 = function() lme4::lmer(formula, data),
  mgcv = function() mgcv::gam(formula, data = data, family = family, method = "REML"),
  glm = function() glm(formula, data = data, family = family),
  survival = function() survival::coxph(update(formula, survival::Surv(y, died) ~ .), data),
  mice = function() mice::mice(data, m = as.integer(family), printFlag = FALSE),
  marginaleffects = {
    fit <- glm(formula, data = data, family = family)
    function() marginaleffects::avg_slopes(fit)
  }
)
invisible(loadNamespace(if (tool == "glm") "stats" else tool))
seconds <- c()
while (length(seconds) < 3 && sum(seconds) < 4) {
  seconds <- c(seconds, system.time(run())[["elapsed"]])
}
cat(min(seconds))
