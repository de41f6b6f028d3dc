# Made up, in the shape of the model file of vLLM's AMD launcher.
models:
  - model: Sparse-FP8
    env: {VLLM_ROCM_USE_AITER: "1", VLLM_ROCM_USE_AITER_FP8BMM: "false"}
    tp_env: {ONLY_WITH_TP: "1"}
    ep_env: {ONLY_WITH_EP: "1"}
    base_flags: "--trust-remote-code --block-size 64"
    prefill: {tp: "--max-num-seqs 32", ep: "--enforce-eager"}
    decode:
      tp: "--max-num-seqs 96"
      ep: '--max-num-seqs 48 --compilation-config {"cudagraph_mode":"PIECEWISE","custom_ops":["+rms_norm"]}'
    experimental_flags: "--async-scheduling"
  - model: Dense
    env: {VLLM_KV_CACHE_LAYOUT: HND}
    prefill: {tp: "--enforce-eager"}
    decode: {tp: ""}
    experimental_flags:
