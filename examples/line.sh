#!/bin/sh
# A noisy line, y = 4x - 3, fitted four ways. Descent stops once the loss changes by less than the tolerance.
# Needs a running server, curl and awk.
set -eu
url=${GDSERVE_URL:-http://localhost:8000}

fit() {
    method=$1
    shift
    job=$(curl -sS --fail-with-body -o /dev/null -w '%header{location}' "$url/v1/train" \
        -F file=@"$(dirname "$0")/line.csv" -F target=y -F standardize=false -F method="$method" "$@")
    # The last line of the metrics: epoch, loss, r2, rmse, bias, the weight of x.
    curl -sS --fail-with-body -H 'Accept: text/csv' "$url$job/metrics?weights=true&limit=10000" |
        awk -F, -v method="$method" '{ epochs = $1 + 1; loss = $2; bias = $5; slope = $6 }
            END { printf "%-10s  y = %.3f x %+.3f  loss %.5f  epochs %d\n", method, slope, bias, loss, epochs }'
}

fit batch -F learning_rate=0.1 -F tolerance=1e-7
fit stochastic -F learning_rate=0.005 -F tolerance=1e-4 -F order=sample
fit minibatch -F learning_rate=0.02 -F tolerance=1e-5 -F batch_size=10
fit exact
