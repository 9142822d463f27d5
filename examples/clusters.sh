#!/bin/sh
# Two clusters of points, split by logistic descent one row at a time:
#   w <- w + rate * (y - p) * x        b <- b + rate * (y - p)
# Needs a running server, curl and awk.
set -eu
url=${GDSERVE_URL:-http://localhost:8000}

job=$(curl -sS --fail-with-body -o /dev/null -w '%header{location}' "$url/v1/train" \
    -F file=@"$(dirname "$0")/clusters.csv" -F target=label \
    -F method=stochastic -F order=given -F learning_rate=0.01 -F epochs=100 \
    -F init=normal -F seed=44 -F standardize=false)

curl -sS --fail-with-body -H 'Accept: text/csv' "$url$job/metrics" |
    awk -F, 'NR > 1 && $1 % 10 == 0 { printf "epoch %2d  loss %.6f  accuracy %.2f\n", $1, $2, $3 }'
