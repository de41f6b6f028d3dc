# mlx-lm 0.31.0 gave one request the KV cache of another, and was withdrawn. `run` in this folder finds it.
# MLX_MODEL is a folder with SmolLM2-135M-Instruct in float32. OPENBLAS is the path of libopenblas.so.0.
name: mlx-lm-kv-contamination
model: {model: SmolLM2-135M-Instruct, path: "${MLX_MODEL}"}
build:
  command: >-
    python3 -m venv venv &&
    venv/bin/pip install --no-compile "$CANDIDATE" "mlx[cpu]==0.31.0" "transformers<=5.3.0"
engine:
  name: mlx-lm
  serve: ["${SOURCE}/venv/bin/python", -m, mlx_lm, server, --model, "${MODEL_PATH}", --host, "${HOST}", --port, "${PORT}"]
  health: /health
# Only for speed: MLX's wheel for Linux brings the reference BLAS.
env: {LD_PRELOAD: "${OPENBLAS}", OPENBLAS_NUM_THREADS: "1", HF_HUB_OFFLINE: "1"}
eval:
  protocol: lm-eval-chat
  # Model-written. Eight facts, each asked in eight ways: the fault needs requests in flight that share a prefix.
  dataset: questions.jsonl
  model: default_model
  max_tokens: 12
  concurrency: 16
  # The server does not batch a request that has a seed, and this protocol sends one.
  extra_body: {seed: null}
  fingerprint: false
timeouts: {startup: 120, stall: 120}
