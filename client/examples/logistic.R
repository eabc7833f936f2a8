#!/usr/bin/env Rscript
# Fits a logistic regression to R's mtcars with optim(), on exact gradients, and takes the standard
# errors from the exact Hessian. Needs the packages curl and jsonlite.

url <- sub("/$", "", Sys.getenv("TENSORD_URL"))
if (!nzchar(url)) url <- "http://127.0.0.1:8470"
token <- Sys.getenv("TENSORD_TOKEN")

handle <- curl::new_handle()
if (nzchar(token)) curl::handle_setheaders(handle, Authorization = paste("Bearer", token))

post <- function(route, body) {
  # Without digits = NA, jsonlite rounds every number to four decimals.
  curl::handle_setopt(handle, postfields = jsonlite::toJSON(body, digits = NA))
  response <- curl::curl_fetch_memory(paste0(url, route), handle)
  reply <- jsonlite::fromJSON(rawToChar(response$content))
  if (response$status_code >= 400) stop("tensord: ", reply$error$message, call. = FALSE)
  reply
}

# Does a car have a manual gearbox, given its power and its weight?
design <- model.matrix(~ hp + wt, mtcars)

at <- function(verb, beta) {
  post(paste0("/v1/", verb), list(
    program = "z = X @ beta; loss = sum(softplus(z) - y * z)",
    inputs = list(X = design, y = mtcars$am, beta = beta),
    wrt = "beta"
  ))
}

fit <- optim(
  par = numeric(ncol(design)),
  fn = function(beta) at("grad", beta)$outputs$loss$data,
  gr = function(beta) at("grad", beta)$grads$beta$data,
  method = "BFGS",
  control = list(reltol = 1e-14)
)
covariance <- solve(at("hessian", fit$par)$hessian$beta$beta$data)
print(data.frame(estimate = fit$par, error = sqrt(diag(covariance)), row.names = colnames(design)))
