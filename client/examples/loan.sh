#!/bin/sh
# Finds the interest rate that hides in a loan offer, by Newton's method. Needs curl and jq.
#
#   loan.sh [AMOUNT PAYMENT MONTHS]
set -eu

url=${TENSORD_URL:-http://127.0.0.1:8470}
amount=${1:-20000} payment=${2:-450} months=${3:-60}

# What the payments are worth today at a monthly rate, less the amount. It is 0 at the true rate.
program='gap = sum(payment / (1 + rate) ** arange(1, months + 1)) - amount'

# Posts standard input to a route, and prints the reply. An error ends the script.
post() {
    reply=$(curl -sS "${url%/}$1" ${TENSORD_TOKEN:+-H "Authorization: Bearer $TENSORD_TOKEN"} -d @-)
    printf '%s' "$reply" | jq 'if .error then "tensord: \(.error.message)\n" | halt_error(1) else . end'
}

rate=0
for step in $(seq 30); do
    request=$(jq -n --arg program "$program" --argjson rate "$rate" --argjson amount "$amount" \
        --argjson payment "$payment" --argjson months "$months" \
        '{$program, inputs: {$rate, $amount, $payment, $months}, wrt: ["rate"]}')
    reply=$(printf '%s' "$request" | post /v1/grad)
    move=$(printf '%s' "$reply" | jq '.outputs.gap.data / .grads.rate.data')
    rate=$(jq -n "$rate - $move")
    if jq -en "$move | fabs < 1e-12" >/dev/null; then
        LC_ALL=C printf '%.4f%% a year, after %d steps\n' "$(jq -n "$rate * 1200")" "$step"
        exit
    fi
done
echo "found no rate in $step steps" >&2
exit 1
