# What vLLM's .buildkite/amd-disagg launcher adds to an entry of its models.yaml, as layers under a recipe.
# Layers whose names end in "apart" hold where prefill and decode have a node each, and so can use the same ports.
always:
  vendor: amd
  engine: {extends: vllm, default_transfer: moriio}
  eval: {protocol: lm-eval, concurrency: "${ACCURACY_NUM_CONCURRENT:-64}", retries: "${ACCURACY_MAX_RETRIES:-3}", timeout: "${ACCURACY_TIMEOUT:-3600}"}
  gate: {min_accuracy: "${ACCURACY_THRESHOLD:-0.90}"}
  timeouts: {startup: "${HEALTH_TIMEOUT_S:-5400}"}
  # The defaults of its cluster.sh. They beat the model's env, and the caller's environment beats them.
  env:
    VLLM_USE_V1: ${VLLM_USE_V1:-1}
    HSA_NO_SCRATCH_RECLAIM: ${HSA_NO_SCRATCH_RECLAIM:-1}
    VLLM_ENGINE_READY_TIMEOUT_S: ${VLLM_ENGINE_READY_TIMEOUT_S:-${HEALTH_TIMEOUT_S:-5400}}
    VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS: ${VLLM_EXECUTE_MODEL_TIMEOUT_SECONDS:-3600}
    HF_HOME: ${HF_HOME:-/tmp/hf_home}
    HF_MODULES_CACHE: ${HF_MODULES_CACHE:-/tmp/hf_modules}
    XDG_CACHE_HOME: ${XDG_CACHE_HOME:-/tmp/.cache}
    IB_DEVICES: ${IB_DEVICES:-ionic_0,ionic_1,ionic_2,ionic_3,ionic_4,ionic_5,ionic_6,ionic_7}
    NCCL_IB_HCA: ${NCCL_IB_HCA:-${IB_DEVICES:-ionic_0,ionic_1,ionic_2,ionic_3,ionic_4,ionic_5,ionic_6,ionic_7}}
    MORI_RDMA_DEVICES: ${MORI_RDMA_DEVICES:-${IB_DEVICES:-ionic_0,ionic_1,ionic_2,ionic_3,ionic_4,ionic_5,ionic_6,ionic_7}}
    NCCL_IB_GID_INDEX: ${NCCL_IB_GID_INDEX:-1}
    MORI_IB_GID_INDEX: ${MORI_IB_GID_INDEX:-${NCCL_IB_GID_INDEX:-1}}
    NCCL_SOCKET_IFNAME: ${NCCL_SOCKET_IFNAME:-eth0}
    GLOO_SOCKET_IFNAME: ${GLOO_SOCKET_IFNAME:-${NCCL_SOCKET_IFNAME:-eth0}}
    NCCL_IB_DISABLE: ${NCCL_IB_DISABLE:-0}
    NCCL_NET_PLUGIN: ${NCCL_NET_PLUGIN:-none}
    NCCL_CROSS_NIC: ${NCCL_CROSS_NIC:-0}
    NCCL_PXN_DISABLE: ${NCCL_PXN_DISABLE:-0}
    NCCL_NET_DISABLE_INTRA: ${NCCL_NET_DISABLE_INTRA:-1}
    NCCL_IB_TC: ${NCCL_IB_TC:-104}
    NCCL_IB_FIFO_TC: ${NCCL_IB_FIFO_TC:-192}
    NCCL_IB_QPS_PER_CONNECTION: ${NCCL_IB_QPS_PER_CONNECTION:-1}
    NCCL_IB_TIMEOUT: ${NCCL_IB_TIMEOUT:-22}
    NCCL_IB_RETRY_CNT: ${NCCL_IB_RETRY_CNT:-12}
    MORI_SHMEM_HEAP_SIZE: ${MORI_SHMEM_HEAP_SIZE:-16G}
    MORI_ENABLE_HOST_PROXY: ${MORI_ENABLE_HOST_PROXY:-1}
    MORI_GPU_ARCHS: ${MORI_GPU_ARCHS:-gfx950}

apart:
  engine:
    transfers:
      moriio:
        ports: {handshake: {decode: 6301}, notify: {decode: 61005}}

ep:
  engine:
    serve: [vllm, serve, "${MODEL_PATH}"]
    flags:
      tp: -tp
      dp: --data-parallel-size
      ep:
        - --data-parallel-size-local
        - ${ROLE_DP}
        - --data-parallel-address
        - ${LEADER_HOST}
        - --data-parallel-rpc-port
        - ${RPC_PORT}
        - --enable-expert-parallel
        - --all2all-backend
        - ${ALL2ALL_BACKEND:-${ROLE_BACKEND}}
        - --port
        - ${PORT}
        - --no-enable-prefix-caching
        - --distributed-timeout-seconds
        - ${DISTRIBUTED_TIMEOUT_SECONDS:-7200}
    variables:
      ROLE_BACKEND: {server: mori_low_latency, prefill: mori_high_throughput, decode: mori_low_latency}
    env:
      VLLM_ALL2ALL_BACKEND: ${VLLM_ALL2ALL_BACKEND:-${ALL2ALL_BACKEND:-${ROLE_BACKEND}}}
    ports:
      http: {server: 20005, prefill: 20005, decode: 20006}
      rpc: {server: 13345, prefill: 13345, decode: 13346}
    transfers:
      moriio:
        ports:
          kv: {prefill: 9711, decode: 9811, per_rank: true}
          local_ping: {prefill: 61555, decode: 62555, per_rank: true}
        prefill:
          - --api-server-count=${ROLE_DP}
          - --kv-transfer-config
          - '{"kv_connector":"MoRIIOConnector","kv_role":"kv_producer","kv_port":"${KV_PORT}","kv_connector_extra_config":{"proxy_ip":"${ROUTER_HOST}","proxy_port":"${PROXY_PORT:-10001}","proxy_ping_port":"${ROUTER_DISCOVERY_PORT}","http_port":"${PORT}","local_ping_port":"${LOCAL_PING_PORT}","handshake_port":"${HANDSHAKE_PORT}","notify_port":"${NOTIFY_PORT}"${MORIIO_OPTIONS}}}'
        decode:
          - --api-server-count=${ROLE_DP}
          - --kv-transfer-config
          - '{"kv_connector":"MoRIIOConnector","kv_role":"kv_consumer","kv_port":"${KV_PORT}","kv_connector_extra_config":{"proxy_ip":"${ROUTER_HOST}","proxy_port":"${PROXY_PORT:-10001}","proxy_ping_port":"${ROUTER_DISCOVERY_PORT}","http_port":"${PORT}","local_ping_port":"${LOCAL_PING_PORT}","handshake_port":"${HANDSHAKE_PORT}","notify_port":"${NOTIFY_PORT}"${MORIIO_OPTIONS}}}'

ep_apart:
  engine:
    ports: {http: {decode: 20005}, rpc: {decode: 13345}}
    transfers:
      moriio:
        ports: {kv: {decode: 9711}, local_ping: {decode: 61555}}

read_mode:
  engine:
    variables: {MORIIO_OPTIONS: ',"read_mode":true'}

chat:
  eval: {protocol: lm-eval-chat}

# The launcher's variables that are not read here, and what a recipe says instead.
not_read:
  WIDE_EP_MODE: topology.ep
  KV_CONNECTOR: transfer
  ROUTER_TYPE: engine.router
  ROUTER_POLICY: roles.router.flags
  PROXY_IP: roles.router.host
  ROUTER_PORT: roles.router.port
  PROXY_PING_PORT: roles.router.ports
  PREFILL_PORT: roles.prefill.port
  DECODE_PORT: roles.decode.port
  SERVE_PORT: roles.ROLE.port
  HANDSHAKE_PORT: roles.ROLE.ports
  NOTIFY_PORT: roles.ROLE.ports
  RPC_PORT: roles.ROLE.ports
  KV_PORT: roles.ROLE.ports
  LOCAL_PING_PORT: roles.ROLE.ports
  ACCURACY_TASKS: eval.dataset
  ACCURACY_METRIC: gate.metric
  CLUSTER_ENV: env
