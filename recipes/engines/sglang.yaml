name: sglang
serve: [python3, -m, sglang.launch_server, --model-path, "${MODEL_PATH}", --host, "${HOST}", --port, "${PORT}"]
flags: {tp: --tp-size, dcp: --dcp-size, pp: --pp-size, dp: --dp-size, ep: --ep-size, block_size: --page-size}
gpus: # A server needs the product of these sizes. DP attention divides the TP group instead of copying it.
  - [--tp-size, --tp, --tensor-parallel-size]
  - [--pp-size, --pipeline-parallel-size]
  - {flag: [--dp-size, --dp, --data-parallel-size], unless: --enable-dp-attention}
multi_node:
  ports: {dist: 29500}
  flags: --nnodes ${NODES} --node-rank ${NODE_RANK} --dist-init-addr ${LEADER_HOST}:${DIST_PORT}
shared_gpu: {memory_flag: --mem-fraction-static, fraction_of: free}
health: /health
# Newer releases prefer /server_info, but only this name is in both old and new ones.
version: {path: /get_server_info, key: version}
packages: [python3, -c, "import importlib.metadata as m; [print(f'{d.name}=={d.version}') for d in m.distributions()]"]
flush: /flush_cache?timeout=30
# The handshake compares the first two only at the first request, and never the third.
must_match: [--page-size, --kv-cache-dtype, --dtype]
context_flags: [--context-length]
chunk_flags: [--chunked-prefill-size]
json_flags: [--json-model-override-args, --model-loader-extra-config, --engram-config]
layout_checks: [nodes_divide_ranks, dcp_divides_tp, tp_divides_heads, dcp_equal_or_prefill_one]
cache_variables: [SGLANG_CACHE_DIR, TRITON_CACHE_DIR, TORCHINDUCTOR_CACHE_DIR, FLASHINFER_WORKSPACE_BASE,
  AITER_JIT_DIR, AITER_ROOT_DIR, FLYDSL_RUNTIME_CACHE_DIR]
progress_counters: ["sglang:prompt_tokens_total", "sglang:generation_tokens_total"]
accept_length: {path: /get_server_info, key: internal_states.0.avg_spec_accept_length}

ports:
  http: {server: 30000, prefill: 30000, decode: 30001, router: 8000}
  bootstrap: {prefill: 8998}
  metrics: {router: 29000}
# Its own retries and circuit breaker would hide the servers' errors, and its usual policy sends prompts
# with the same examples to one worker.
router: >-
  python3 -m sglang_router.launch_router --pd-disaggregation
  --prefill ${PREFILL_URL} ${PREFILL_BOOTSTRAP_PORT} --decode ${DECODE_URL} --host ${HOST} --port ${PORT}
  --policy round_robin --disable-retries --disable-circuit-breaker --worker-startup-check-interval 1 --worker-startup-timeout-secs 86400
  --prometheus-host 127.0.0.1 --prometheus-port ${METRICS_PORT}
router_health: /readiness

# Every backend counts each transfer here. Older releases lack the histogram, and decode fails a request whose
# transfer fails, so its absence proves nothing.
transfer_proof:
  - {role: prefill, counter: "sglang:kv_transfer_total_mb_count", share: 0.5}

default_transfer: mooncake
transfers:
  mooncake:
    prefill: --enable-metrics --disaggregation-mode prefill --disaggregation-transfer-backend mooncake --disaggregation-bootstrap-port ${BOOTSTRAP_PORT}
    decode: --enable-metrics --disaggregation-mode decode --disaggregation-transfer-backend mooncake
  mooncake_tcp:
    prefill: --enable-metrics --disaggregation-mode prefill --disaggregation-transfer-backend mooncake_tcp --disaggregation-bootstrap-port ${BOOTSTRAP_PORT}
    decode: --enable-metrics --disaggregation-mode decode --disaggregation-transfer-backend mooncake_tcp
  mori:
    prefill: --enable-metrics --disaggregation-mode prefill --disaggregation-transfer-backend mori --disaggregation-bootstrap-port ${BOOTSTRAP_PORT}
    decode: --enable-metrics --disaggregation-mode decode --disaggregation-transfer-backend mori
  nixl:
    prefill: --enable-metrics --disaggregation-mode prefill --disaggregation-transfer-backend nixl --disaggregation-bootstrap-port ${BOOTSTRAP_PORT}
    decode: --enable-metrics --disaggregation-mode decode --disaggregation-transfer-backend nixl

log:
  ignore:
    - server_args=
    - Ignore import error when loading
    - Fail to set RLIMIT_NOFILE
    - Local segment descriptor not found
    - method=GET uri=/readiness # The router logs an error for each question that comes before the servers are up.
  progress: ['(Prefill|Decode) batch']
  errors:
    - kind: gpu_busy
      match: The memory capacity is unbalanced
      infrastructure: true
    - kind: port_in_use
      match: is used by a process already
      infrastructure: true
    - kind: out_of_memory
      match: ['Not enough memory\. Please try', Loaded weights leave no GPU memory, (Prefill|Decode) out of memory]
    - kind: bad_flag
      match: was removed in SGLang
    - kind: hang
      match: ['(?i:watchdog timeout)', "Health check failed\\. Server couldn't get a response"]
    - kind: lost_peer
      rank: peer
      match:
        - Lost connection with prefill instance
        - Error fetching prefill server info from bootstrap
        - Decode handshake failed
        - Prefill bootstrap failed
    - kind: transfer
      match: [(Prefill|Decode) transfer failed for request, Failed to send kv chunk, KV checksum mismatch]
    - kind: settings_refused
      match: [Page size mismatch, KV cache dtype mismatch, Unsupported PD DCP topology, PD decode DCP requires]
    - kind: engine_died
      rank: aftermath
      fatal: true
      match:
        - Scheduler hit an exception
        - scheduler died during initialization
        - Received sigquit from a child process
        - SIGQUIT received
