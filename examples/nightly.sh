#!/bin/sh
# One night of a model that retrains itself: nightly.sh NAME TARGET FILE, where FILE holds the day's rows.
# Needs a running server, curl and jq. The id of all rows so far is kept in the file NAME.dataset.
set -eu
url=${GDSERVE_URL:-http://localhost:8000}/v1
name=$1 target=$2 file=$3

call() {
    path=$1
    shift
    reply=$(curl -sS --fail-with-body "$url/$path" "$@") || { echo "$reply" >&2; exit 1; }
    printf '%s\n' "$reply"
}

train() {
    job=$(call jobs -F target="$target" -F name="$name" "$@" | jq -er .id)
    while call "jobs/$job" -H 'Prefer: wait=60' | jq -e '.finished_at == null' >/dev/null; do :; done
    call "jobs/$job" | jq -er 'if .error then error(.error.message) else "\(.model.id) promoted: \(.promoted)" end'
}

today=$(call datasets -F file=@"$file" | jq -er .id)
on_today="{\"dataset_id\": \"$today\"}"
if [ ! -f "$name.dataset" ]; then
    train -F dataset_id="$today"
    echo "$today" >"$name.dataset"
    exit
fi
earlier=$(cat "$name.dataset")

# Drift: which inputs are unlike those that the serving model was trained on?
call "models/$name/drift" -d "$on_today" | jq -r '.columns[] | select(.psi > 0.25) | "drift in \(.name)"'

# Roll back if the serving model does clearly worse today than the one before it.
loss() { call "models/$1/evaluate" -d "$on_today" | jq -e .metrics.loss; }
before=$(call "names/$name" | jq -r '.model_id as $now | first(.history[] | select(.model_id != $now and (.rolled_back | not))).model_id')
if [ -n "$before" ] && jq -en "$(loss "$name") > 1.2 * $(loss "$before")" >/dev/null; then
    call "names/$name/rollback" -X POST | jq -r '"rolled back to \(.model_id)"'
fi

# Train, and gate: the name moves only if the new model is no worse on today's rows, which neither has seen.
train -F dataset_id="$earlier" -F validation_dataset_id="$today" -F promote=if_better

# Join, for tomorrow. No row is copied.
all=$(call datasets -d "{\"dataset_ids\": [\"$earlier\", \"$today\"]}" | jq -er .id)
echo "$all" >"$name.dataset"
