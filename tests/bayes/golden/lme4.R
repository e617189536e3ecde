# Simulates unbalanced gaps and fits them with lme4. Run in this folder: Rscript lme4.R
library(lme4)
set.seed(20)

n <- 80
d <- expand.grid(turn = 1:8, direction = c("user", "model"), conversation = 1:n)
d <- d[runif(nrow(d)) < 0.85, ]
d$turn_c <- d$turn - ave(d$turn, d$direction)
sds <- c(0.08, 0.10, 0.02, 0.02)
correlation <- diag(4)
correlation[1, 2] <- correlation[2, 1] <- 0.6
u <- matrix(rnorm(4 * n), n) %*% chol(correlation) %*% diag(sds)
side <- as.integer(d$direction)
level <- c(0.03, 0.07)[side] + u[cbind(d$conversation, side)]
slope <- c(0, 0.004)[side] + u[cbind(d$conversation, side + 2)]
d$gap <- round(level + slope * d$turn_c + rnorm(nrow(d), sd = 0.1), 4)
write.csv(d[c("conversation", "direction", "turn", "gap")], "gaps.csv", row.names = FALSE, quote = FALSE)

# The slope is within conversations, and without each last pair.
kept <- d$turn < ave(d$turn, d$conversation, d$direction, FUN = max)
d$turn_c <- 0
d$turn_c[kept] <- with(d[kept, ], turn - ave(turn, conversation, direction))
d$user <- as.numeric(side == 1)
d$model <- as.numeric(side == 2)
d$user_turn <- d$user * d$turn_c
d$model_turn <- d$model * d$turn_c
effects <- "0 + user + model + user_turn + model_turn"
fit <- function(bar) {
  formula <- as.formula(sprintf("gap ~ %s + (%s %s conversation)", effects, effects, bar))
  m <- lmer(formula, d, control = lmerControl(optimizer = "bobyqa"))
  v <- as.data.frame(VarCorr(m))
  list(
    coefficients = unname(fixef(m)),
    covariance = unname(as.matrix(vcov(m))),
    group_sds = v$sdcor[is.na(v$var2) & v$grp != "Residual"],
    correlations = v$sdcor[!is.na(v$var2)],
    sigma = sigma(m),
    own_user_beta1 = coef(m)$conversation$user
  )
}
golden <- list(lme4 = as.character(packageVersion("lme4")), correlated = fit("|"), independent = fit("||"))
writeLines(jsonlite::toJSON(golden, digits = I(6), auto_unbox = TRUE, pretty = TRUE), "lme4.json")
