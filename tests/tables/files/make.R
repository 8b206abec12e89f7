# Writes the R files of this folder. It needs the packages haven, tibble, bit64 and data.table.
# formats.sas7bcat.xz is from the writer of the ReadStat library, and holds PAIN and $SEX.
library(haven)

types <- data.frame(
  real = c(1.5, NA, NaN, -2),
  whole = c(1L, NA, 3L, 4L),
  flag = c(TRUE, NA, FALSE, TRUE),
  text = c("café", NA, "NA", iconv("naïve", "UTF-8", "latin1")),
  arm = factor(c("placebo", "drug", NA, "drug"), levels = c("placebo", "drug", "unused")),
  pain = ordered(c("low", "high", "mid", NA), levels = c("low", "mid", "high")),
  day = as.Date(c("2024-02-29", NA, "1500-01-01", "1970-01-01")),
  time = as.POSIXct(c("2024-07-01 12:00:00", NA, NA, NA), tz = "Europe/Paris"),
  wait = as.difftime(c(1, 2, NA, 30), units = "days"),
  nothing = NA_character_,
  down = 4:1,
  id = as.character(c(10L, NA, 30L, 40L)),
  sorted = sort(c(2.5, 1, 7, 4)),
  long = bit64::as.integer64(c("1", "5", NA, "3000000000"))
)
saveRDS(types, "types.rds", compress = FALSE)
saveRDS(types, "types-ascii.rds", ascii = TRUE)
save(types, file = "types-xz.rda", compress = "xz")
save(types, file = "types-version2.rda", compress = "bzip2", version = 2)

survey <- tibble::tibble(
  health = labelled(c(3, 1, tagged_na("a"), 2), c(poor = 1, fair = 2, good = 3, gone = tagged_na("a"))),
  vote = labelled_spss(c(1L, 9L, 2L, -1L), c(left = 1L, right = 2L, none = 9L), na_values = 9L, na_range = c(-Inf, 0)),
  sex = labelled(c("m", "f", "f", NA), c(male = "m", female = "f"))
)
cars <- data.frame(mpg = c(21, 22.8, 18.7), row.names = c("Mazda", "Datsun", "Hornet"))
subset <- data.table::data.table(x = c(5, 3, 8), y = 1:3)[2:3]
rows <- data.frame(x = c(5, 3, 8))[c(3, 1), , drop = FALSE]
nested <- tibble::tibble(
  z = scale(c(1, 2, 3)), m = cbind(a = 1:3, b = c(7L, 5L, 9L)), l = list(1, 2:3, "x"),
  d = data.frame(u = c(4, 1, 6)), f = addNA(factor(c("a", NA, "a")))
)
study <- list(visits = data.frame(n = c(2, 7)), note = "text")
model <- lm(mpg ~ 1, cars)
run <- function() stop("never")
save(survey, cars, subset, rows, nested, study, model, run, file = "workspace.RData")
save(cars, model, run, file = "one-table.rda")
saveRDS(model, "model.rds")
saveRDS(cars[0, , drop = FALSE], "no-rows.rds")
saveRDS(structure(list(x = 1:2e9), class = "data.frame", row.names = c(NA, -2e9L)), "long.rds")
