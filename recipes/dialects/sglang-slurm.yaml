# What SGLang's scripts/ci/slurm/launch_mi355x.sh adds to one of its recipes, as layers under it.
always:
  engine: sglang
  vendor: amd
  transfer: mori
  topology: {mode: 1p1d}
  flags: [--trust-remote-code, --disable-radix-cache]
  env: {MORI_DISABLE_AUTO_XGMI: "1", NCCL_IB_HCA: ionic, NCCL_IB_GID_INDEX: "1", NCCL_CROSS_NIC: "1"}
  eval: {protocol: sglang-few-shot, shots: 8, limit: 1319, max_tokens: 512}

# A recipe with no `model` block is for DeepSeek-V4.
deepseek_v4:
  flags: [--disable-shared-experts-fusion, --tool-call-parser, deepseekv4, --reasoning-parser, deepseek-v4]
  env:
    SGLANG_DEFAULT_THINKING: "1"
    SGLANG_USE_AITER: "1"
    SGLANG_USE_ROCM700A: "1"
    SGLANG_FP8_PAGED_MQA_LOGITS_TORCH: "1"
    SGLANG_OPT_USE_FUSED_COMPRESS: "true"
    SGLANG_OPT_USE_FUSED_COMPRESS_TRITON: "true"
    SGLANG_OPT_USE_AITER_INDEXER: "true"
    SGLANG_OPT_DEEPGEMM_HC_PRENORM: "false"
    SGLANG_OPT_FP8_WO_A_GEMM: "false"
    SGLANG_OPT_USE_JIT_INDEXER_METADATA: "false"
    SGLANG_OPT_USE_TOPK_V2: "false"
    SGLANG_OPT_USE_TILELANG_INDEXER: "false"
    SGLANG_OPT_USE_TILELANG_MHC_PRE: "false"
    SGLANG_OPT_USE_TILELANG_MHC_POST: "false"
    SGLANG_OPT_USE_MULTI_STREAM_OVERLAP: "false"
    SGLANG_ROCM_USE_MULTI_STREAM: "false"
    SGLANG_DSV4_REASONING_EFFORT: max
    SGLANG_HACK_FLASHMLA_BACKEND: unified_kv_triton
    SGLANG_DSV4_FP4_EXPERTS: "false"
    AITER_BF16_FP8_MOE_BOUND: "0"

mtp: {algorithm: EAGLE, num_steps: 3, eagle_topk: 1, num_draft_tokens: 4}
