#!/usr/bin/env bash
# The work of action.yml. Its exit code is that of `council refute`.
set -euo pipefail

: "${BASE:?This action runs on pull_request events.}"
token=$REVIEW_TOKEN
unset REVIEW_TOKEN
out=$RUNNER_TEMP/council
mkdir -p "$out"
export COUNCIL_STORE=$out/store/council.db
if [ -n "$MODELS" ]; then export COUNCIL_POOL=$MODELS; fi

arguments=(--task "pr-$NUMBER" --diff "$BASE" --reuse --max-cost "$MAX_COST" --evidence-dir "$out/evidence")
if [ -n "$FINDINGS" ]; then arguments+=("$FINDINGS"); fi
if [ "$STRICT" = true ]; then arguments+=(--strict); fi
while IFS= read -r line; do
    if [ -n "$line" ]; then arguments+=("$line"); fi
done <<<"$ARGUMENTS"

code=0
"$COUNCIL" refute "${arguments[@]}" --format github >"$out/review.json" || code=$?
if [ ! -s "$out/review.json" ]; then exit "$code"; fi

"$COUNCIL" show last --format md >>"$GITHUB_STEP_SUMMARY"
# The empty list of a failed run would close every open alert.
if [ "$code" -le 1 ]; then
    "$COUNCIL" show last --format code-scanning >"$out/council.sarif"
    echo "sarif=$out/council.sarif" >>"$GITHUB_OUTPUT"
fi
if [ -n "$token" ]; then
    jq --arg commit "$(git rev-parse HEAD)" '.commit_id = $commit' "$out/review.json" |
        GH_TOKEN=$token gh api --silent --input - "repos/$GITHUB_REPOSITORY/pulls/$NUMBER/reviews" ||
        echo "::warning::The review could not be posted. It is in the job's summary."
fi
exit "$code"
