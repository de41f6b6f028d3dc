# What SGLang's scripts/ci/slurm/launch_mi355x.sh adds to one of its recipes, as layers under it.
#
# nightly-configs.yaml lists the jobs, and each file under its recipes/ also loads alone. The model is the one that the list
# names, and HF_CACHE says where your weights are. A recipe alone also takes MODEL_PATH, MODEL and PRECISION; with neither
# those nor a list above it, it can be planned but not run. IMAGE replaces the recipe's image, and newer recipes name none.
#
# Differences from the launcher:
#   - The speed sweep is not run, and an unknown key outside `bench` is refused. The protocol is sglang-few-shot.
#   - With --repo, the servers run that checkout's Python code, but its dependencies and router are not installed.
#   - DP attention is --attn-dp-size N from SGLang 0.5.22, and --enable-dp-attention --dp-size N before. The release comes
#     from the checkout, the image's tag or `--set engine_version=0.5.15`, and is otherwise taken to be 1.0.
always:
  engine: {extends: sglang}
  vendor: amd
  transfer: mori
  topology: {mode: 1p1d}
  flags: [--trust-remote-code, --disable-radix-cache]
  env: {MORI_DISABLE_AUTO_XGMI: "1", NCCL_IB_HCA: ionic, NCCL_IB_GID_INDEX: "1", NCCL_CROSS_NIC: "1"}
  eval: {protocol: sglang-few-shot, shots: 8, limit: 1319, max_tokens: 512}
  timeouts: {startup: 3000}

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

# Where some worker spans nodes.
wide_env:
  MORI_IB_GID_INDEX: "1"
  MORI_SHMEM_MODE: ISOLATION
  MORI_EP_LAUNCH_CONFIG_MODE: AUTO
  MORI_APP_LOG_LEVEL: INFO
  MORI_BOOTSTRAP_TIMEOUT: "300"
  MORI_RDMA_SL: "3"
  MORI_RDMA_TC: "104"
  MORI_IO_SL: "3"
  MORI_IO_TC: "104"
  MORI_IO_TC_DISABLE: "0"
  MORI_IO_SQ_BACKOFF_TIMEOUT_US: "50000"
  MORI_IO_QP_MAX_SEND_WR: "16384"
  MORI_IO_QP_MAX_CQE: "32768"
  MORI_IO_QP_MAX_SGE: "4"
  SGLANG_MORI_DISPATCH_DTYPE: bf16
  SGLANG_MORI_COMBINE_DTYPE: bf16
  SGLANG_MORI_QP_PER_TRANSFER: "4"
  SGLANG_MORI_NUM_WORKERS: "4"
  SGLANG_MORI_DISPATCH_INTER_KERNEL_SWITCH_THRESHOLD: "4096"
  SGLANG_DISAGGREGATION_BOOTSTRAP_TIMEOUT: "3600"
  SGLANG_DISAGGREGATION_WAITING_TIMEOUT: "3600"
  SGLANG_DISAGGREGATION_NUM_PRE_ALLOCATE_REQS: "32"
  SGLANG_EAGER_INPUT_NO_COPY: "true"
wide_env_without_mtp: {SGLANG_ENABLE_OVERLAP_PLAN_STREAM: "1"}

# The size follows. 0.5.22 is the first release with the new flag, and 1.0 refuses the old pair.
attention_dp:
  "<0.5.22": [--enable-dp-attention, --dp-size]
  ">=0.5.22": [--attn-dp-size]

unknown_release:
  engine_version: "1.0"
  caveats: ["nothing names SGLang's release, so DP attention has the flag of 1.0; --set engine_version says otherwise"]

mooncake:
  env: {MC_GID_INDEX: "1"}

# The launcher installs its checkout over the image's SGLang.
checkout:
  env: {PYTHONPATH: "${SOURCE}/python"}
  caveats: ["the servers run the checkout's Python code, but its dependencies and its router are not installed"]
image_alone:
  caveats: ["the image's own SGLang is tested; with --repo, a checkout is laid over it as upstream does"]
no_image:
  caveats: ["no image is named, so the hosts' own SGLang is tested; export IMAGE"]

not_read:
  CLUSTER: env
  EXTRA_DOCKER_ARGS: runner.run_options
