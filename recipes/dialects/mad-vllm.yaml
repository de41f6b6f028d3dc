# What ROCm/MAD's scripts/vllm_dissag launcher adds to an entry of its models.yaml. See src/recipe/dialects/overlay.h.
# Its dp mode also has the `ep` layer of vllm-amd-disagg.yaml.
#
# It takes MODEL_NAME, xP, yD, MODEL_PATH, DOCKER_IMAGE_NAME, WIDE_EP and CONNECTOR. The connector is MoRIIO unless
# CONNECTOR=rixl, where MAD's own default is rixl. DeepEP is refused.
entry:
  env:
  base_flags:
  tp_flags:
  dp_flags:
  prefill: {tp: null, dp: null}
  decode: {tp: null, dp: null}
  experimental_flags:

# The defaults of the variables that become flags.
settings:
  GPU_MEMORY_UTILIZATION: "0.8"
  KV_CACHE_DTYPE: fp8
  KV_BLOCK_SIZE: "1"
  PREFILL_MORI_BACKEND: mori_high_throughput
  DECODE_MORI_BACKEND: mori_low_latency
  PREFILL_CUDAGRAPH_MODE: NONE
  DECODE_CUDAGRAPH_MODE: NONE
  CUDAGRAPH_CAPTURE_SIZES: 1 2 4 8 16 32 64 128 256
  DISTRIBUTED_TIMEOUT_SECONDS: "7200"

always:
  vendor: amd
  engine: {extends: vllm, default_transfer: moriio}
  model: {base_flags: --trust-remote-code}
  timeouts: {startup: 4000}
  caveats: ["its network devices, and the variables that it gives its containers, are left to your environment"]

# These beat the entry's variables and the caller's.
moriio:
  engine:
    variables: {ROUTER_DP: "${PREFILL_NODE_DP:-1}"}
    transfers:
      moriio:
        router: >-
          vllm-router --vllm-pd-disaggregation --kv-connector moriio --vllm-discovery-address ${HOST}:${DISCOVERY_PORT}
          --host ${HOST} --port ${PORT} --intra-node-data-parallel-size ${ROUTER_DP}
          --policy round_robin --prefill-policy round_robin --decode-policy round_robin
          --prometheus-host 127.0.0.1 --prometheus-port ${METRICS_PORT}
  env:
    VLLM_USE_V1: "1"
    VLLM_LOGGING_LEVEL: INFO
    VLLM_ALL2ALL_BACKEND: mori
    VLLM_ROCM_USE_AITER: "1"
    VLLM_ROCM_USE_AITER_MOE: "1"
    VLLM_ROCM_USE_AITER_FUSION_SHARED_EXPERTS: "0"
    VLLM_ROCM_USE_AITER_PAGED_ATTN: "0"
    VLLM_USE_AITER_TRITON_SILU_MUL: "0"

# These yield to both.
moriio_env:
  VLLM_ROCM_USE_AITER_MLA: "1"
  VLLM_ROCM_USE_AITER_RMSNORM: "1"
  VLLM_ENGINE_READY_TIMEOUT_S: "10800"
  VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: "3600"
  VLLM_RPC_TIMEOUT: "300000"
  VLLM_MORIIO_QP_PER_TRANSFER: "4"
  VLLM_MORIIO_NUM_WORKERS: "4"
  VLLM_MORIIO_TRANSFER_TIMEOUT_S: "600"
  VLLM_MORIIO_DEFERRED_TIMEOUT_S: "1800"
  VLLM_HANDSHAKE_TIMEOUT_MINS: "30"
  MORI_NUM_QP_PER_PE: "4"
  MORI_SHMEM_HEAP_SIZE: "17179869184"
  GPU_MAX_HW_QUEUES: "2"
  HIP_FORCE_DEV_KERNARG: "1"
  HSA_ENABLE_SDMA: "0"
  HSA_NO_SCRATCH_RECLAIM: "1"

nixl:
  engine:
    transfers:
      nixl:
        variables: {NIXL_OPTIONS: ',"kv_buffer_size":5000000000,"kv_buffer_device":"cuda"'}
  env:
    VLLM_USE_V1: "1"
    HSA_ENABLE_SDMA: "1"
    UCX_TLS: rc,sm,self,rocm_copy,rocm_ipc,tcp
    UCX_SOCKADDR_TLS_PRIORITY: rdmacm,tcp
    UCX_SOCKADDR_CM_ENABLE: "y"
    UCX_RDMA_CM_ENABLED: "y"
    UCX_MEMTYPE_CACHE: "y"
    UCX_RNDV_SCHEME: get_zcopy
    UCX_RNDV_THRESH: 4k
    UCX_ROCM_IPC_MIN_ZCOPY: "0"

sets: {MODEL_NAME: model.model, MODEL_PATH: model.path, DOCKER_IMAGE_NAME: image, IMAGE: image}
refused:
  MODELS_YAML: ["", pass the file as --models]
  RUN_DEEPEP: ["0", write a recipe with those flags]
  EP_BACKEND: [mori, write a recipe with those flags]
  PROXY_TYPE: [vllm_router, set engine.router]
  KV_OFFLOAD: [none, write a recipe with those flags]
  ENABLE_PREFIX_CACHING: ["0", add --enable-prefix-caching to the recipe's flags]
