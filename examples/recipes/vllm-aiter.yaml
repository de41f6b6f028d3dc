# aiter under vLLM on MI355X, built from the revision that the engine's Dockerfile pins, so that a search can
# follow a bump into aiter. It needs clones of both: --repo for the engine's, and AITER_REPO.
# Each commit runs in its own nightly image, so commits that have none are untestable.
name: vllm-aiter
model: {model: Qwen3-8B, path: Qwen/Qwen3-8B}
engine: vllm
vendor: amd
image: vllm/vllm-openai-rocm:nightly-${COMMIT}
sources:
  aiter:
    repo: ${AITER_REPO}
    pinned_in: {file: docker/Dockerfile.rocm_base, match: '^ARG AITER_BRANCH="?([^"\s]+)'}
    build:
      # Kernels are compiled on first use. With PREBUILD_KERNELS=1, as in the Dockerfile, each build takes far longer.
      command: rm -rf site && python3 -m pip install --no-deps --no-build-isolation --target site .
      env: {GPU_ARCHS: gfx950, AITER_USE_SYSTEM_TRITON: "1"}
env:
  PYTHONPATH: ${AITER_SOURCE}/site
  VLLM_ROCM_USE_AITER: "1"
watch: [docker/Dockerfile.rocm_base]
gate: {min_accuracy: 0.7}
