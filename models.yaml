# The models of recipes/. The format is a superset of vLLM's own models.yaml; docs/recipes.md describes it.
# Only SmolLM2 has been run with these settings. The others need GPUs, and are checked as commands.
models:
  - model: SmolLM2-Instruct
    engine: llama.cpp
    path: ${GGUF}
    base_flags: -np 8 -c ${CONTEXT:-4096} -t ${THREADS:-2}

  - model: Qwen3-8B
    engine: sglang
    path: Qwen/Qwen3-8B
    heads: 32
    kv_heads: 8
    mla: false
    base_flags: --trust-remote-code
    vendors:
      amd:
        env: {SGLANG_USE_AITER: "1"}
        base_flags: --attention-backend aiter

  - model: Qwen3-30B-A3B
    engine: sglang
    path: Qwen/Qwen3-30B-A3B
    heads: 32
    kv_heads: 4
    mla: false
    base_flags: --attention-backend triton --kv-cache-dtype bf16

  - model: Kimi-K2.5-MXFP4
    engine: vllm
    mla: true
    base_flags: --trust-remote-code --gpu-memory-utilization 0.85
    vendors:
      amd:
        env:
          VLLM_ROCM_USE_AITER: "1"
          VLLM_ROCM_USE_AITER_MOE: "1"
          VLLM_ROCM_USE_AITER_RMSNORM: "1"
        # The AITER MLA backends do not start, and TRITON_MLA alone fails in prefill.
        base_flags: --attention-backend TRITON_MLA -ac.mla_prefill_backend=FLASH_ATTN

  - model: Kimi-K2.6-MXFP4
    engine: vllm
    mla: true
    block_size: 16
    base_flags: --trust-remote-code --kv-cache-dtype fp8 --mm-encoder-tp-mode data --gpu-memory-utilization 0.9
    vendors:
      amd:
        env:
          VLLM_ROCM_USE_AITER: "1"
          AMDGCN_USE_BUFFER_OPS: "1"
          VLLM_ROCM_QUICK_REDUCE_QUANTIZATION: INT4
          VLLM_ROCM_USE_SKINNY_GEMM: "0"
        base_flags: --attention-backend TRITON_MLA -ac.mla_prefill_backend=FLASH_ATTN

  - model: Llama-3.1-8B-Instruct
    engine: sglang
    path: meta-llama/Llama-3.1-8B-Instruct
    heads: 32
    kv_heads: 8
    mla: false

  - model: DeepSeek-V4.1-Flash
    engine: sglang
    path: deepseek-ai/DeepSeek-V4.1-Flash
    # This block size is the draft's, not the KV cache's.
    base_flags: --trust-remote-code --speculative-algorithm DSPARK --speculative-dspark-block-size 5
    env:
      SGLANG_RAGGED_VERIFY_MODE: static
      # It changes the KV layout, and the handshake between the roles does not notice.
      SGLANG_HIP_DSV41_INDEX_K_PAGE8: null
