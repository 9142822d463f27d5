#!/bin/sh
# One night of a model that retrains itself: nightly.sh NAME TARGET FILE, where FILE holds the day's rows.
# Needs a running server, curl and jq. The id of all rows so far is kept in the file NAME.dataset.
set -eu
url=${GDSERVE_URL:-http://localhost:8000}/v1
name=$1 target=$2 file=$3

# call FILTER PATH [curl's options]: what jq's FILTER takes from the reply. No pipe follows it, which would hide a failure.
call() {
    filter=$1 path=$2
    shift 2
    reply=$(curl -sS --fail-with-body "$url/$path" "$@") || { echo "$reply" >&2; exit 1; }
    printf '%s\n' "$reply" | jq -r "$filter"
}

train() {
    job=$(call .id jobs -F target="$target" -F name="$name" "$@")
    ended=null
    while [ "$ended" = null ]; do ended=$(call .finished_at "jobs/$job" -H 'Prefer: wait=60'); done
    call 'if .error then error(.error.message) else "\(.model.id) promoted: \(.promoted)" end' "jobs/$job"
}

today=$(call .id datasets -F file=@"$file")
on_today="{\"dataset_id\": \"$today\"}"
if [ ! -f "$name.dataset" ]; then
    train -F dataset_id="$today"
    echo "$today" >"$name.dataset"
    exit
fi
earlier=$(cat "$name.dataset")

# Drift: which inputs are unlike those that the serving model was trained on?
call '.columns[] | select(.psi > 0.25) | "drift in \(.name)"' "models/$name/drift" -d "$on_today"

# Roll back if the serving model does clearly worse today than the one before it.
before=$(call '.model_id as $now | first(.history[] | select(.model_id != $now and (.rolled_back | not))).model_id' "names/$name")
if [ -n "$before" ]; then
    loss=$(call .metrics.loss "models/$name/evaluate" -d "$on_today")
    is_worse=$(call "$loss > 1.2 * .metrics.loss" "models/$before/evaluate" -d "$on_today")
    [ "$is_worse" = false ] || call '"rolled back to \(.model_id)"' "names/$name/rollback" -X POST
fi

# Train, and gate: the name moves only if the new model is no worse on today's rows, which neither has seen.
train -F dataset_id="$earlier" -F validation_dataset_id="$today" -F promote=if_better

# Join, for tomorrow. No row is copied.
all=$(call .id datasets -d "{\"dataset_ids\": [\"$earlier\", \"$today\"]}")
echo "$all" >"$name.dataset"
