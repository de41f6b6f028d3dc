# What InferenceX's launchers in benchmarks/multi_node/amd_utils share, whatever the engine.
#
# Each point of a search space in amd-master.yaml is a job, if its framework is sglang-disagg, vllm-disagg or atom-disagg.
# GSM8K is asked at the point's highest concurrency, and held to the floor in thresholds.yaml. The model files also load alone,
# with MODEL_NAME, xP, yD, PREFILL_TP_SIZE, PREFILL_ENABLE_EP, PREFILL_ENABLE_DP, the same three for DECODE, DECODE_MTP_SIZE,
# BENCH_MAX_CONCURRENCY, KV_P2P_TRANSFER, MODEL_DIR and IMAGE.
#
# Differences from the launchers:
#   - setup_deps.sh is not applied to the image, and router.version is not checked.
#   - ATOM's KV transfer is not proved.
#   - DP for vLLM is refused, and so is HiCache for any model but DeepSeek-V4.
always:
  vendor: amd
  model: {path: "${MODEL_DIR:-/it-share/data}/${MODEL_NAME}"}
  eval:
    protocol: lm-eval-chat
    prompt: "Question: {question}\nEnd your response with the answer on the last line, formatted as: #### [number]\nAnswer:"
    stop: [</s>, <|im_end|>]
    max_tokens: 8192
    retries: 5
    timeout: 1800
  gate: {min_accuracy: 0.90}
  timeouts: {startup: 3000}
  caveats:
    - speed is not measured
    - the packages and patches of its setup_deps.sh are not applied to the image
