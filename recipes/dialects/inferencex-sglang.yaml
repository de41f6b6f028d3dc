# What InferenceX's server_sglang.sh and env.sh add to an entry of its models.yaml, over inferencex.yaml.
# See src/recipe/dialects/overlay.h.
entry:
  base_flags:
  mtp_flags:
  dp_flags:
  ep_flags:
  prefill:
    mem_fraction_static: 0.8
    disable_radix_cache: true
    disable_cuda_graph: false
    dp: {max_running_requests: 24, chunked_prefill_size: 262144, cuda_graph_bs: 1 2 3, context_length: null, max_total_tokens: null, enable_two_batch_overlap: false}
    no_dp: {max_running_requests: 128, chunked_prefill_size: 262144, cuda_graph_bs_range: 1-128, context_length: null, max_total_tokens: null}
  decode: # The launcher reads its chunked_prefill_size, and never passes it.
    mem_fraction_static: 0.85
    prefill_round_robin_balance: true
    disagg_decode_enable_radix_cache: false
    dp: {max_running_requests: null, chunked_prefill_size: null, cuda_graph_bs_range: 1-160, context_length: null}
    ep_only: {max_running_requests: 256, chunked_prefill_size: null, cuda_graph_bs_range: 1-256, context_length: null}
    no_dp: {max_running_requests: 128, chunked_prefill_size: null, cuda_graph_bs_range: 1-128, context_length: null}

always:
  engine: {extends: sglang, default_transfer: mori}
  flags: --trust-remote-code --disaggregation-ib-device ${IBDEVICES:-rdma0,rdma1,rdma2,rdma3,rdma4,rdma5,rdma6,rdma7}
  roles: {router: {flags: --policy random --prefill-policy random --decode-policy random}}
  env:
    NCCL_IB_HCA: ${NCCL_IB_HCA:-${IBDEVICES:-rdma0,rdma1,rdma2,rdma3,rdma4,rdma5,rdma6,rdma7}}
    NCCL_BLOCKING_WAIT: ${NCCL_BLOCKING_WAIT:-1}
    TORCH_NCCL_BLOCKING_WAIT: ${TORCH_NCCL_BLOCKING_WAIT:-1}
    MORI_RDMA_TC: ${MORI_RDMA_TC:-104}
    MORI_SHMEM_MODE: ISOLATION
    MORI_EP_LAUNCH_CONFIG_MODE: AUTO
    MORI_APP_LOG_LEVEL: ${MORI_APP_LOG_LEVEL:-WARNING}
    AITER_LOG_LEVEL: ERROR
    SGLANG_USE_AITER: "1"
    SGLANG_MORI_DISPATCH_DTYPE: auto
    SGLANG_MORI_QP_PER_TRANSFER: "4"
    SGLANG_MORI_NUM_WORKERS: "4"
    SGLANG_MORI_DISPATCH_INTER_KERNEL_SWITCH_THRESHOLD: "1024"
    SGLANG_DISAGGREGATION_BOOTSTRAP_TIMEOUT: "3600"
    SGLANG_DISAGGREGATION_WAITING_TIMEOUT: "3600"
    SGLANG_DISAGGREGATION_NUM_PRE_ALLOCATE_REQS: "32"
    SGLANG_HEALTH_CHECK_TIMEOUT: "600"
    SGLANG_ENABLE_SPEC_V2: "1"
    SGLANG_ENABLE_OVERLAP_PLAN_STREAM: "0"
    PYTHONPATH: /sgl-workspace/aiter

agentic:
  roles:
    router:
      flags: >-
        --policy ${PREFILL_ROUTER_POLICY:-cache_aware} --dp-aware --cache-threshold 0.3 --balance-abs-threshold 2
        --balance-rel-threshold 1.1

by_model:
  GLM-5-FP8:
    always:
      env: {SGLANG_ROCM_FUSED_DECODE_MLA: "0", ROCM_QUICK_REDUCE_QUANTIZATION: INT4, SAFETENSORS_FAST_GPU: "1"}
  DeepSeek-V4-Pro:
    hicache:
      roles:
        prefill:
          flags: >-
            --enable-hierarchical-cache --hicache-ratio ${HICACHE_RATIO:-4} --hicache-io-backend ${HICACHE_IO_BACKEND:-direct}
            --hicache-mem-layout ${HICACHE_MEM_LAYOUT:-page_first} --hicache-write-policy ${HICACHE_WRITE_POLICY:-write_through}
            --hicache-storage-prefetch-policy ${HICACHE_PREFETCH_POLICY:-best_effort}
    always:
      roles:
        prefill: {env: {SGLANG_MORI_NUM_MAX_DISPATCH_TOKENS_PER_RANK: "16384"}}
        decode: {env: {SGLANG_MORI_NUM_MAX_DISPATCH_TOKENS_PER_RANK: "128"}}
      env:
        MORI_IO_QP_MAX_SEND_WR: "32767"
        GPU_MAX_HW_QUEUES: "5"
        AITER_BF16_FP8_MOE_BOUND: "0"
        SGLANG_MORI_COMBINE_DTYPE: auto
        SGLANG_MORI_DISPATCH_INTER_KERNEL_SWITCH_THRESHOLD: "4096"
        SGLANG_DEFAULT_THINKING: "1"
        SGLANG_DSV4_REASONING_EFFORT: high
        SGLANG_USE_ROCM700A: "0"
        SGLANG_HACK_FLASHMLA_BACKEND: unified_kv_triton
        SGLANG_FP8_PAGED_MQA_LOGITS_TORCH: "1"
        SGLANG_ENABLE_UNIFIED_RADIX_TREE: "1"
        SGLANG_EAGER_INPUT_NO_COPY: "true"
        SGLANG_SHARED_EXPERT_TP1: "1"
        SGLANG_DP_SHARED_EXPERT_LOCAL: "1"
        SGLANG_DP_USE_GATHERV: "1"
        SGLANG_DP_USE_REDUCE_SCATTER: "1"
        SGLANG_ROCM_USE_MULTI_STREAM: "false"
        SGLANG_OPT_UNIFIED_CACHE_FREE_OUT_OF_WINDOW_SLOTS: "1"
        SGLANG_OPT_USE_AITER_INDEXER: ${SGLANG_OPT_USE_AITER_INDEXER:-true}
        SGLANG_OPT_USE_FUSED_COMPRESS: "true"
        SGLANG_OPT_USE_FUSED_COMPRESS_TRITON: "true"
        SGLANG_OPT_DEEPGEMM_HC_PRENORM: "false"
        SGLANG_OPT_FP8_WO_A_GEMM: "false"
        SGLANG_OPT_USE_JIT_INDEXER_METADATA: "false"
        SGLANG_OPT_USE_TOPK_V2: "false"
        SGLANG_OPT_USE_TILELANG_INDEXER: "false"
        SGLANG_OPT_USE_TILELANG_MHC_PRE: "false"
        SGLANG_OPT_USE_TILELANG_MHC_POST: "false"
        SGLANG_OPT_USE_MULTI_STREAM_OVERLAP: "false"

sets: {MODEL_NAME: model.model, IMAGE: image, DOCKER_IMAGE_NAME: image, KV_P2P_TRANSFER: transfer}
ignored: [CLIENT_*, NODE_LIST, NODELIST, SLURM_*]
refused:
  MODEL_PATH: ["", "export MODEL_DIR for the folder of models, or pass --set model.path=PATH"]
  HICACHE_TIER: [L2, "write a recipe with Mooncake's store under `services`"]
  DISABLE_CUSTOM_ALL_REDUCE: ["0", add --disable-custom-all-reduce to the recipe's flags]
