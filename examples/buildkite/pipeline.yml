# Copy this file and nightly.sh to .buildkite/ in the engine's repository, change the queue and the number of
# shards, and give the pipeline a nightly schedule. The agents need evalbisect on the PATH. The first step also
# needs curl, python3 and BUILDKITE_API_TOKEN: a token with the read_builds scope, from the agent's secrets.
agents:
  queue: gpu

steps:
  - label: Fetch the store
    key: fetch
    command: .buildkite/nightly.sh fetch

  - label: GSM8K
    key: shards
    depends_on: fetch
    command: .buildkite/nightly.sh shard
    parallelism: 2
    timeout_in_minutes: 480

  - label: Keep the store and report
    depends_on: shards
    allow_dependency_failure: true # The runs of a red night are what the next bisect starts from.
    command: .buildkite/nightly.sh keep
    artifact_paths: report/**/*
