name: llama.cpp
serve: [llama-server, -m, "${MODEL_PATH}", --host, "${HOST}", --port, "${PORT}", --metrics]
multi_node: # Needs a build with GGML_RPC, and -ngl to put layers on the other nodes.
  follower_command: rpc-server --host ${HOST} --port ${PORT}
  leader: --rpc ${FOLLOWERS}
health: /health
version: {path: /props, key: build_info}
chunk_flags: [-ub, --ubatch-size]
must_match: [[-ctk, --cache-type-k], [-ctv, --cache-type-v], [-fa, --flash-attn], [-np, --parallel]]
progress_counters: ["llamacpp:n_decode_total"]

# Prefill saves a slot into the shared folder and decode restores it. Decode's prompt cache in host memory is
# off, so a cached token there can only have come from prefill.
prefill: [--slot-save-path, "${SCRATCH}", --cache-ram, "0"]
decode: [--slot-save-path, "${SCRATCH}", --cache-ram, "0"]
router: >-
  ${EVALBISECT} router --host ${HOST} --port ${PORT} --prefill ${PREFILL_URL} --decode ${DECODE_URL} --slot-dir ${SCRATCH}
router_health: /health
flush: {path: /flush_cache, at: router}

# The router counts the replies in which decode itself reports the whole prompt as cached.
transfer_proof: [{role: router, counter: router_transferred_total}]
transfer_failures: [{role: router, counter: router_recomputed_total}]

log:
  progress: [prompt processing progress]
  errors:
    - kind: no_device
      match: no usable GPU found, --gpu-layers option will be ignored
      unless: '(-ngl|-gpu-layers) 0( |$)'
      fatal: true # It would go on to serve from the CPU.
      infrastructure: true
    - kind: port_in_use
      match: couldn't bind HTTP server socket
      infrastructure: true
    - kind: bad_flag
      match: ['error: invalid argument:', error while handling argument]
    - kind: bad_model
      match: [failed to open GGUF file, 'error loading model:', failed to load model]
    - kind: out_of_memory
      match: [failed to allocate .*buffer, cudaMalloc failed]
    - kind: fatal_signal
      match: 'GGML_ASSERT\('
    - kind: exception
      match: 'got exception: '
