# Checks a script as R CMD check does a function: for unknown names, wrong calls and unused values.

script <- function() NULL
body(script) <- as.call(c(as.name("{"), parse(commandArgs(trailingOnly = TRUE))))
findings <- capture.output(codetools::checkUsage(script))
writeLines(findings)
quit(status = length(findings) > 0)
