name: vllm
serve: [vllm, serve, "${MODEL_PATH}", --host, "${HOST}", --port, "${PORT}"]
flags:
  tp: --tensor-parallel-size
  dcp: --decode-context-parallel-size
  pp: --pipeline-parallel-size
  pcp: --prefill-context-parallel-size
  dp: --data-parallel-size
  ep: [--enable-expert-parallel]
  block_size: --block-size
gpus: # A server needs the product of these sizes.
  - [--tensor-parallel-size, -tp]
  - [--data-parallel-size, -dp]
  - [--pipeline-parallel-size, -pp]
  - [--prefill-context-parallel-size, -pcp]
multi_node:
  ports: {dist: 29500, rpc: 29600}
  flags: --nnodes ${NODES} --node-rank ${NODE_RANK} --master-addr ${LEADER_HOST} --master-port ${DIST_PORT} --data-parallel-rpc-port ${RPC_PORT}
  followers: --headless
  env: {VLLM_HOST_IP: "${ADVERTISED_HOST}"}
shared_gpu:
  memory_flag: --gpu-memory-utilization
  # Decode reads the KV cache. With no NVLink, UCX would do that over TCP, at tens of MB/s.
  env: {UCX_CUDA_IPC_ENABLE_GET_ZCOPY: "on"}
health: /health
version: {path: /version, key: version}
packages: [python3, -c, "import importlib.metadata as m; [print(f'{d.name}=={d.version}') for d in m.distributions()]"]
flush: {path: /reset_prefix_cache, env: {VLLM_SERVER_DEV_MODE: "1"}}
must_match: [--block-size, --kv-cache-dtype, --dtype]
context_flags: [--max-model-len]
chunk_flags: [--max-num-batched-tokens]
json_flags: [--kv-transfer-config, --compilation-config, -cc, --attention-config, -ac, --speculative-config]
layout_checks: [nodes_divide_ranks, dcp_divides_tp, tp_divides_heads, dcp_within_kv_heads]
cache_variables: [VLLM_CACHE_ROOT, TRITON_CACHE_DIR, TORCHINDUCTOR_CACHE_DIR, DG_JIT_CACHE_DIR,
  AITER_JIT_DIR, AITER_ROOT_DIR, FLYDSL_RUNTIME_CACHE_DIR]
progress_counters: ["vllm:generation_tokens_total", "vllm:prompt_tokens_total"]
accept_length: {accepted: "vllm:spec_decode_num_accepted_tokens_total", drafts: "vllm:spec_decode_num_drafts_total"}

# Of the prompt tokens that decode did not have itself; it may compute a prompt's last block. Its count of external
# queries will not do: 0.14 includes the tokens of its own prefix cache there, and 0.35 does not.
transfer_proof:
  - role: decode
    counter: vllm:external_prefix_cache_hits_total
    of: vllm:prompt_tokens_total
    less: vllm:prefix_cache_hits_total
    share: 0.8

router_health: /readiness
router_image: {program: vllm-router, missing_from: vllm/vllm-openai-rocm, image: "vllm/vllm-router:nightly"}
default_transfer: {amd: moriio, other: nixl}
transfers:
  moriio:
    variables: {MORIIO_OPTIONS: ""} # More of the connector's JSON, such as ,"read_mode":true
    ports:
      http: {router: 30000}
      handshake: {prefill: 6301, decode: 7301, per_rank: true}
      notify: {prefill: 61005, decode: 62005, per_rank: true}
      discovery: {router: 36367}
      metrics: {router: 29000}
    role_env: # Else a server advertises the default route's address, on which it may not listen.
      prefill: &advertise {VLLM_HOST_IP: "${ADVERTISED_HOST}"}
      decode: *advertise
    prefill:
      - --kv-transfer-config
      - '{"kv_connector":"MoRIIOConnector","kv_role":"kv_producer","kv_connector_extra_config":{"proxy_ip":"${ROUTER_HOST}","proxy_ping_port":"${ROUTER_DISCOVERY_PORT}","http_port":"${PORT}","handshake_port":"${HANDSHAKE_PORT}","notify_port":"${NOTIFY_PORT}"${MORIIO_OPTIONS}}}'
    decode:
      - --kv-transfer-config
      - '{"kv_connector":"MoRIIOConnector","kv_role":"kv_consumer","kv_connector_extra_config":{"proxy_ip":"${ROUTER_HOST}","proxy_ping_port":"${ROUTER_DISCOVERY_PORT}","http_port":"${PORT}","handshake_port":"${HANDSHAKE_PORT}","notify_port":"${NOTIFY_PORT}"${MORIIO_OPTIONS}}}'
    router_beside_prefill: true # The servers register with it, so it needs an address that they can reach.
    router_health: /health # With discovery, /readiness stays at 503.
    router: >-
      vllm-router --vllm-pd-disaggregation --kv-connector moriio --vllm-discovery-address ${HOST}:${DISCOVERY_PORT}
      --host ${HOST} --port ${PORT} --policy round_robin --intra-node-data-parallel-size 1
      --prometheus-host 127.0.0.1 --prometheus-port ${METRICS_PORT}
    layout_checks: [nodes_divide_ranks, dcp_divides_tp, tp_divides_heads, dcp_within_kv_heads, dcp_equal_or_prefill_one]

  nixl:
    variables: {NIXL_OPTIONS: ""} # More of the JSON, such as ,"kv_buffer_device":"cpu"
    ports:
      http: {router: 30000}
      side_channel: {prefill: 5600, decode: 5700, per_rank: true}
      metrics: {router: 29000}
    role_env:
      prefill: &side_channel {VLLM_NIXL_SIDE_CHANNEL_HOST: "${ADVERTISED_HOST}", VLLM_NIXL_SIDE_CHANNEL_PORT: "${SIDE_CHANNEL_PORT}"}
      decode: *side_channel
    # Without "fail", some versions let decode compute the prompt after a failed transfer, and say nothing.
    prefill: [--kv-transfer-config, '{"kv_connector":"NixlConnector","kv_role":"kv_producer","kv_load_failure_policy":"fail"${NIXL_OPTIONS}}']
    decode: [--kv-transfer-config, '{"kv_connector":"NixlConnector","kv_role":"kv_consumer","kv_load_failure_policy":"fail"${NIXL_OPTIONS}}']
    router: >-
      vllm-router --vllm-pd-disaggregation --prefill ${PREFILL_URL} --decode ${DECODE_URL}
      --host ${HOST} --port ${PORT} --policy round_robin --worker-startup-check-interval 1
      --worker-startup-timeout-secs 86400 --prometheus-host 127.0.0.1 --prometheus-port ${METRICS_PORT}
    transfer_failures: [{role: decode, counter: "vllm:nixl_num_failed_transfers_total"}]
    layout_checks: [nodes_divide_ranks, dcp_divides_tp, tp_divides_heads, dcp_within_kv_heads, dcp_one_or_tp, dcp_needs_mla]

  mooncake:
    ports:
      http: {router: 30000}
      bootstrap: {prefill: 8998}
      metrics: {router: 29000}
    role_env:
      prefill: {VLLM_MOONCAKE_BOOTSTRAP_PORT: "${BOOTSTRAP_PORT}"}
    prefill: [--kv-transfer-config, '{"kv_connector":"MooncakeConnector","kv_role":"kv_producer","kv_load_failure_policy":"fail"}']
    decode: [--kv-transfer-config, '{"kv_connector":"MooncakeConnector","kv_role":"kv_consumer","kv_load_failure_policy":"fail"}']
    router: >-
      vllm-router --vllm-pd-disaggregation --kv-connector mooncake
      --prefill ${PREFILL_URL} ${PREFILL_BOOTSTRAP_PORT} --decode ${DECODE_URL}
      --host ${HOST} --port ${PORT} --policy round_robin --worker-startup-check-interval 1
      --worker-startup-timeout-secs 86400 --prometheus-host 127.0.0.1 --prometheus-port ${METRICS_PORT}
    transfer_failures:
      - {role: prefill, counter: "vllm:mooncake_num_failed_transfers_total"}
      - {role: decode, counter: "vllm:mooncake_num_failed_transfers_total"}

log:
  ignore: ['non-default args: ', failed to automatically increase, 'Failed to import from vllm\._C']
  errors:
    - kind: gpu_busy
      match: [is less than desired GPU memory utilization, 'Error in memory profiling\. Initial free memory']
      infrastructure: true
    - kind: no_device
      match: 'Error: Failed to infer device type'
      infrastructure: true
    - kind: port_in_use
      match: FailedToCreateHTTPListener
      infrastructure: true
    - kind: out_of_memory
      match: [No available memory for the cache blocks, To serve at least one request with]
    - kind: backend_refused
      match: [is not valid for this configuration, No valid attention backend found, Unknown attention backend]
    - kind: settings_refused
      match: ['Value error, ', 'Assertion failed, ']
    - kind: hang
      match: [RPC call to .* timed out, Timed out waiting for engine]
    - kind: transfer
      match: [NIXL transfer failure, NIXL compatibility hash mismatch, due to KV load failure, Mismatched transfer mode]
    - kind: engine_died
      rank: aftermath
      fatal: true
      match:
        - EngineCore failed to start
        - EngineCore encountered (a fatal error|an issue)
        - Engine core initialization failed
        - (Engine core|Worker) proc \S+ died unexpectedly
        - WorkerProc (hit an exception|failed to start|initialization failed)
    - kind: settings_refused
      rank: aftermath
      match: 'validation errors? for '
