# answers.R CASES RESULTS: the population's means and effects from lme4 and glmmTMB fits, as JSON.
suppressMessages({library(lme4); library(glmmTMB); library(emmeans); library(marginaleffects)})
paths <- commandArgs(TRUE)

# Under a link the average over new groups needs an integral, which neither package takes. So
# it is taken here, and the delta method carries the uncertainty of the SDs through it too.
over_groups <- function(fit, data, predictor, numeric) {
  nodes <- seq(-6, 6, 0.25)
  weights <- dnorm(nodes) / sum(dnorm(nodes))
  terms <- delete.response(terms(fit))
  average <- function(p, rows) {
    eta <- model.matrix(terms, model.frame(terms, rows, xlev = .getXlevels(terms, data))) %*% p[names(p) == "beta"]
    sd <- sqrt(sum(exp(2 * p[names(p) == "theta"])))
    mean(family(fit)$linkinv(outer(drop(eta), sd * nodes, "+")) %*% weights)
  }
  effect <- function(p) {
    changed <- function(value) `[[<-`(data, predictor, value = value)
    if (numeric) {
      return((average(p, changed(data[[predictor]] + 1e-4)) - average(p, data)) / 1e-4)
    }
    ends <- lapply(levels(data[[predictor]])[1:2], factor, levels(data[[predictor]]))
    average(p, changed(ends[[2]])) - average(p, changed(ends[[1]]))
  }
  p <- fit$fit$par
  slope <- numDeriv::grad(function(x) effect(setNames(x, names(p))), p)
  c(effect(p), sqrt(drop(slope %*% fit$sdr$cov.fixed %*% slope)))
}

study <- function(case) {
  data <- read.csv(case$file, stringsAsFactors = TRUE, na.strings = "")
  data[[case$other]] <- factor(data[[case$other]])
  formula <- as.formula(gsub("C\\((\\w+)\\)", "\\1", case$formula))
  data <- na.omit(data[all.vars(formula)])
  fit <- glm(formula, list(gaussian = gaussian(), bernoulli = binomial(), poisson = poisson(), gamma = Gamma("log"))[[case$family]], data)
  numeric <- is.numeric(data[[case$predictor]])
  effect <- function(...) (if (numeric) avg_slopes else avg_comparisons)(fit, variables = case$predictor, ...)
  first <- function(result) c(result$estimate[1], result$std.error[1])
  as_if <- do.call(rbind, lapply(levels(data[[case$other]]), function(level) `[[<-`(data, case$other, value = factor(level, levels(data[[case$other]])))))
  crossed <- effect(newdata = as_if, by = case$other, hypothesis = "b2 - b1 = 0")
  if (case$family == "gaussian") {
    crossed <- summary(contrast(emmeans(fit, c(case$predictor, case$other)), interaction = "trt.vs.ctrl"))
    crossed$std.error <- crossed$SE
  }
  table <- cbind(data, people = seq_len(nrow(data)))[c(TRUE, FALSE), ]
  list(crossed = first(crossed), within = first(effect(newdata = data, by = case$other)), table = first(effect(newdata = table, wts = "people")))
}

answer <- function(case) {
  if (nzchar(case$other)) return(study(case))
  data <- read.csv(case$file, stringsAsFactors = TRUE)
  formula <- as.formula(case$formula)
  numeric <- is.numeric(data[[case$predictor]])
  if (case$family == "gaussian") {
    fit <- lmer(formula, data)
    effect <- if (numeric) avg_slopes else avg_comparisons
    effect <- effect(fit, variables = case$predictor, re.form = NA)
    effect <- c(effect$estimate[1], effect$std.error[1])
  } else {
    family <- list(bernoulli = binomial, poisson = poisson, negative_binomial = nbinom2)[[case$family]]
    fit <- glmmTMB(formula, data, family)
    effect <- over_groups(fit, data, case$predictor, numeric)
  }
  typical <- avg_predictions(fit, re.form = NA)
  by <- if (numeric) ~1 else reformulate(case$predictor)
  means <- summary(emmeans(fit, by, lmer.df = "asymptotic", cov.keep = character(0)))
  list(effect = effect, typical = c(typical$estimate, typical$std.error), levels = c(means$emmean[1], means$SE[1]))
}

results <- suppressWarnings(suppressMessages(lapply(jsonlite::read_json(paths[1]), answer)))
jsonlite::write_json(results, paths[2], digits = 8)
