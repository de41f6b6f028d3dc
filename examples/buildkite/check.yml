# Add this step to the pipeline of your pull requests. It reads the newest store of the nightly pipeline, whose slug
# NIGHTLY_PIPELINE gives, and saves nothing to it. It needs what the nightly's first step does.
steps:
  - label: GSM8K against the merge base
    if: build.pull_request.id != null
    command: .buildkite/nightly.sh check
    env:
      NIGHTLY_PIPELINE: evalbisect-nightly
    agents:
      queue: gpu
    timeout_in_minutes: 240
    artifact_paths: report/**/*
