# What vLLM's .buildkite/amd-disagg launcher adds to an entry of its models.yaml, as layers under a recipe.
# Layers whose names end in "apart" hold where prefill and decode have a node each, and so can use the same ports.
#
# The launcher adds MoRIIO behind vllm-router, TP 8 or DP 8 with expert parallelism, the env of cluster.sh, and lm-eval with
# a floor of 0.90. A variable comes from the recipe, else the step, else the caller, else cluster.sh, else the model's entry.
# These are honoured:
#   layout            xP, yD (workers in TP mode, nodes in EP mode), WIDE_EP_MODE, TP_SIZE, DP_SIZE, EP_SIZE, GPUS_PER_NODE
#   transfer          KV_CONNECTOR, ROUTER_TYPE, MORIIO_READ_MODE, ALL2ALL_BACKEND
#   model and images  MODEL_NAME, MODEL_DIR, CLUSTER_SERVE_FLAGS, IMAGE, VLLM_ROUTER_IMAGE
#   network           IPADDRS, PREFILL_IP, DECODE_IP, IB_DEVICES, NCCL_SOCKET_IFNAME
#   score             ACCURACY_THRESHOLD, ACCURACY_NUM_CONCURRENT, ACCURACY_CHAT
# In a recipe, `topology.ep: true` is the launcher's EP mode. A step of pipeline-disagg.yaml may only set variables and then run
# run-slurm-disagg-test.sh; a variable of a step that is not known here is refused. A model file is taken for this launcher's
# if some entry has `prefill` or `decode` flags and none has a key that only evalbisect knows. Give an entry `engine: vllm` to
# plan without the launcher.
#
# Differences from the launcher:
#   - With no addresses, decode gets ports of its own.
#   - The score is flexible-extract, not the better of lm-eval's two filters.
#   - A null in `env` means that the variable must be unset, not empty.
#   - The servers also get VLLM_HOST_IP and VLLM_NIXL_SIDE_CHANNEL_PORT.
always:
  vendor: amd
  model: {path: "${MODEL_DIR:-/data/models2}/${MODEL_NAME}"}
  engine:
    extends: vllm
    default_transfer: moriio
    variables: {ROUTER_DP: "${ROUTER_DP_LOCAL:-1}", POLICY: "${ROUTER_POLICY:-round_robin}"}
    transfers:
      moriio:
        router: >-
          vllm-router --vllm-pd-disaggregation --kv-connector moriio --vllm-discovery-address ${HOST}:${DISCOVERY_PORT}
          --host ${HOST} --port ${PORT} --intra-node-data-parallel-size ${ROUTER_DP}
          --policy ${POLICY} --prefill-policy ${POLICY} --decode-policy ${POLICY}
          --prometheus-host 127.0.0.1 --prometheus-port ${METRICS_PORT}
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

# A recipe written by hand has no image unless it names one.
job: {image: "vllm/vllm-openai-rocm:nightly"}
router_image:
  roles: {router: {image: "vllm/vllm-router:nightly"}}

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
        - ${NODE_DP}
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
    multi_node:
      flags: []
      leader: ["--api-server-count=${NODE_DP}"]
      followers: [--data-parallel-start-rank, "${NODE_DP_RANK}", --headless]
    variables:
      ROUTER_DP: ${ROUTER_DP_LOCAL:-${PREFILL_NODE_DP:-1}}
      PEERS: ""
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
          - --kv-transfer-config
          - '{"kv_connector":"MoRIIOConnector","kv_role":"kv_producer","kv_port":"${KV_PORT}","kv_connector_extra_config":{"proxy_ip":"${ROUTER_HOST}","proxy_port":"${PROXY_PORT:-10001}","proxy_ping_port":"${ROUTER_DISCOVERY_PORT}","http_port":"${PORT}","local_ping_port":"${LOCAL_PING_PORT}","handshake_port":"${HANDSHAKE_PORT}","notify_port":"${NOTIFY_PORT}"${PEERS}${MORIIO_OPTIONS}}}'
        decode:
          - --kv-transfer-config
          - '{"kv_connector":"MoRIIOConnector","kv_role":"kv_consumer","kv_port":"${KV_PORT}","kv_connector_extra_config":{"proxy_ip":"${ROUTER_HOST}","proxy_port":"${PROXY_PORT:-10001}","proxy_ping_port":"${ROUTER_DISCOVERY_PORT}","http_port":"${PORT}","local_ping_port":"${LOCAL_PING_PORT}","handshake_port":"${HANDSHAKE_PORT}","notify_port":"${NOTIFY_PORT}"${PEERS}${MORIIO_OPTIONS}}}'

peers:
  engine:
    variables:
      PEERS:
        prefill: ',"remote_hosts":${DECODE_HOSTS_JSON},"remote_dp_size_local":${DECODE_NODE_DP}'
        decode: ',"remote_hosts":${PREFILL_HOSTS_JSON},"remote_dp_size_local":${PREFILL_NODE_DP}'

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
  eval: {protocol: lm-eval-chat, max_tokens: 8192}

# The proxy's discovery port has no flag before vLLM 0.35, nor has it a health path.
proxy:
  engine:
    transfers:
      moriio:
        ports: {http: {router: 10001}}
        router: [python3, "${PROXY_SCRIPT:-/app/vllm/examples/disaggregated/disaggregated_serving/moriio_toy_proxy_server.py}", --port, "${PORT}"]
        router_health: null
  roles: {router: {ports: {discovery: 36367}}}

# With "recompute" a failed transfer fails no request, but the proof of the transfer still shows it.
nixl:
  engine:
    transfers:
      nixl:
        prefill:
          - --kv-transfer-config
          - '{"kv_connector":"${KV_CONNECTOR:-NixlConnector}","kv_role":"kv_producer","kv_load_failure_policy":"recompute","kv_connector_extra_config":{"backends":["UCX"],"kv_lease_duration":180}${NIXL_OPTIONS}}'
        decode:
          - --kv-transfer-config
          - '{"kv_connector":"${KV_CONNECTOR:-NixlConnector}","kv_role":"kv_consumer","kv_load_failure_policy":"recompute","kv_connector_extra_config":{"backends":["UCX"],"kv_lease_duration":180}${NIXL_OPTIONS}}'
        router: >-
          vllm-router --vllm-pd-disaggregation --kv-connector nixl --prefill ${PREFILL_URL} --decode ${DECODE_URL}
          --host ${HOST} --port ${PORT} --intra-node-data-parallel-size ${ROUTER_DP}
          --policy ${POLICY} --prefill-policy ${POLICY} --decode-policy ${POLICY}
          --worker-startup-check-interval 1 --worker-startup-timeout-secs 86400
          --prometheus-host 127.0.0.1 --prometheus-port ${METRICS_PORT}
  eval: {concurrency: "${ACCURACY_NUM_CONCURRENT:-1}"}
  env:
    UCX_TLS: ${UCX_TLS:-rc_verbs,ud_verbs,self,rocm}
    UCX_IB_GID_INDEX: ${UCX_IB_GID_INDEX:-${NCCL_IB_GID_INDEX:-1}}
    UCX_UD_VERBS_ETH_DGID_CHECK: ${UCX_UD_VERBS_ETH_DGID_CHECK:-n}
    UCX_UD_VERBS_RX_QUEUE_LEN: ${UCX_UD_VERBS_RX_QUEUE_LEN:-1024}
    UCX_IB_GPU_DIRECT_RDMA: ${UCX_IB_GPU_DIRECT_RDMA:-yes}
    UCX_RMA_PPLN_ENABLE: ${UCX_RMA_PPLN_ENABLE:-y}
    UCX_PROTO_EMULATION_ENABLE: ${UCX_PROTO_EMULATION_ENABLE:-n}
    UCX_KEEPALIVE_INTERVAL: ${UCX_KEEPALIVE_INTERVAL:-inf}
    UCX_RCACHE_MAX_UNRELEASED: ${UCX_RCACHE_MAX_UNRELEASED:-1024}
    UCX_ROCM_COPY_DMABUF: ${UCX_ROCM_COPY_DMABUF:-no}
    UCX_NET_DEVICES: ${UCX_NET_DEVICES:-ionic_0:1,ionic_1:1,ionic_2:1,ionic_3:1,ionic_4:1,ionic_5:1,ionic_6:1,ionic_7:1}
wide_nixl_prefill: --gpu-memory-utilization 0.75

# What a pipeline's step tests, with the value that each has where the step does not say.
of_the_step:
  MODEL_NAME: DeepSeek-V3
  xP: "1"
  yD: "1"
  WIDE_EP_MODE: "0"
  KV_CONNECTOR: MoRIIOConnector
  MORIIO_READ_MODE: "0"
  ROUTER_TYPE: vllm-router
  TP_SIZE: ""
  DP_SIZE: ""
  EP_SIZE: ""

sets: {MODEL_NAME: model.model, IMAGE: image, VLLM_ROUTER_IMAGE: roles.router.image}
refused:
  MODELS_YAML: ["", pass the file as --models]
  CLUSTER_ENV: ["", "it is a shell script, so export what it sets"]
  CLUSTER_ENV_IN: ["", "it is a shell script, so export what it sets"]
  AINIC_SWAP_CHANNEL: ["", build that image and name it in IMAGE]
  ACCURACY_TASKS: [gsm8k, set eval.dataset]
  ACCURACY_METRIC: [exact_match, set gate.metric]
ignored: [NODES, WAIT, PREFLIGHT*, SBATCH_*, SLURM_*, "*_TIMEOUT_S", "*_GRACE_S", BENCHMARK_*, LOG_ROOT, SHARED_MOUNT]

# The launcher's variables that are not read here, and what a recipe says instead.
not_read:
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
