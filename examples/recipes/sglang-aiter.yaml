# aiter under SGLang on MI355X, built from the revision that the engine's Dockerfile pins, so that a search can
# follow a bump into aiter. It needs clones of both: --repo for the engine's, and AITER_REPO.
# The Dockerfile pins aiter for each image, and `match` picks this one's. The engine's Python runs from the checkout.
name: sglang-aiter
model: {model: Qwen3-8B, path: Qwen/Qwen3-8B}
engine: sglang
vendor: amd
image: lmsysorg/sglang-rocm:v0.5.22-rocm10-mi35x-20261028
sources:
  aiter:
    repo: ${AITER_REPO}
    pinned_in: {file: docker/rocm.Dockerfile, match: '(?s)AS gfx950-rocm1000\s.*?AITER_COMMIT_DEFAULT="([^"]+)"'}
    build:
      # Kernels are compiled on first use. With PREBUILD_KERNELS=1, as in the Dockerfile, each build takes far longer.
      command: rm -rf site && python3 -m pip install --no-deps --no-build-isolation --target site .
      env: {GPU_ARCHS: gfx950, AITER_USE_SYSTEM_TRITON: "1"}
env:
  PYTHONPATH: ${SOURCE}/python:${AITER_SOURCE}/site
  SGLANG_USE_AITER: "1"
watch: [docker/rocm.Dockerfile]
gate: {min_accuracy: 0.7}
