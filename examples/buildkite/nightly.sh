#!/usr/bin/env bash
# The steps of pipeline.yml and check.yml. The store travels as an artifact: each shard starts from the newest one and hands on
# only what it added, and the last step adds those parts and saves the whole.
set -euo pipefail

export EVALBISECT_STORE=evalbisect-store
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# last_build PIPELINE BRANCH: the id of the newest build that saved a store; nothing on the first night.
last_build() {
  local builds=https://api.buildkite.com/v2/organizations/$BUILDKITE_ORGANIZATION_SLUG/pipelines/$1/builds
  # The token goes through standard input, where `ps` cannot show it.
  printf 'Authorization: Bearer %s\n' "$BUILDKITE_API_TOKEN" |
    curl --fail --silent --show-error --retry 3 --header @- --get "$builds" --data per_page=1 \
      --data-urlencode "branch=$2" --data-urlencode 'meta_data[evalbisect-store]=saved' |
    python3 -c 'import json, sys; print(*(build["id"] for build in json.load(sys.stdin)))'
}

upload() { (cd "$scratch" && buildkite-agent artifact upload "$1"); }

unpack_last_night() {
  buildkite-agent artifact download last-night.tar.gz "$scratch"
  rm -rf "$EVALBISECT_STORE"
  mkdir "$EVALBISECT_STORE"
  tar -xzf "$scratch/last-night.tar.gz"
}

fetch() {
  local build
  build=$(last_build "$BUILDKITE_PIPELINE_SLUG" "$BUILDKITE_BRANCH")
  if [[ -n $build ]]; then
    buildkite-agent artifact download store.tar.gz "$scratch" --build "$build"
    mv "$scratch/store.tar.gz" "$scratch/last-night.tar.gz"
  else
    tar -czf "$scratch/last-night.tar.gz" -T /dev/null
  fi
  upload last-night.tar.gz
}

shard() {
  local index=$((${BUILDKITE_PARALLEL_JOB:-0} + 1)) status=0
  unpack_last_night
  touch "$scratch/restored"
  trap : TERM INT # A cancelled job still hands on its runs, once evalbisect has stopped.
  evalbisect nightly ci/recipes/*.yaml --repo . --shard "$index/${BUILDKITE_PARALLEL_JOB_COUNT:-1}" \
    --time-budget 6h --bisect || status=$?
  find "$EVALBISECT_STORE" -path "$EVALBISECT_STORE/workspace" -prune -o \
    -type f ! -name 'index.sqlite*' -newer "$scratch/restored" -print0 |
    tar -czf "$scratch/tonight-$index.tar.gz" --null -T -
  upload "tonight-$index.tar.gz"
  return "$status"
}

keep() {
  unpack_last_night
  buildkite-agent artifact download 'tonight-*.tar.gz' "$scratch"
  for part in "$scratch"/tonight-*.tar.gz; do tar -xzf "$part"; done
  evalbisect prune --older-than 30d
  tar -czf "$scratch/store.tar.gz" "$EVALBISECT_STORE"
  upload store.tar.gz
  buildkite-agent meta-data set evalbisect-store saved
  evalbisect report --since 20h --html report/index.html --copy-logs --junit report/junit.xml
}

check() {
  local build target=$BUILDKITE_PULL_REQUEST_BASE_BRANCH
  build=$(last_build "$NIGHTLY_PIPELINE" "$target")
  rm -rf "$EVALBISECT_STORE"
  if [[ -n $build ]]; then
    buildkite-agent artifact download store.tar.gz "$scratch" --build "$build"
    tar -xzf "$scratch/store.tar.gz"
  fi
  git fetch origin "+$target:refs/remotes/origin/$target"
  evalbisect check ci/recipes/*.yaml --repo . --head HEAD --affected --time-budget 3h --html report/index.html --copy-logs
}

case ${1:-} in
  fetch | shard | keep | check) "$1" ;;
  *)
    echo "usage: $0 fetch|shard|keep|check" >&2
    exit 2
    ;;
esac
