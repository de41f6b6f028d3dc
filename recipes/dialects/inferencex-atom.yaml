# What InferenceX's server_atom.sh and env_atom.sh add to an entry of its models_atom.yaml, over inferencex.yaml.
# See src/recipe/dialects/overlay.h.
entry:
  env:
  kv_cache_flags:
  mtp_flags:
  tp_dp_flags:
  prefill_tp_dp_flags:
  decode_tp_dp_flags:
  tp_dp_env:
  ep_dp_flags:
  prefill_ep_dp_flags:
  decode_ep_dp_flags:
  ep_dp_env:
  online_quant_config:
  online_quant_dpa_config:
  block_size: 16
  mem_frac_static: 0.85
  max_num_seqs: 256
  max_model_len:
  max_num_batched_tokens:
  scheduler_delay_factor:

# No counter of ATOM's is known to prove a transfer. DP and EP are in the entry's flags, and take no further GPUs.
always:
  engine:
    name: atom
    serve: >-
      python3 -m atom.entrypoints.openai_server --model ${MODEL_PATH} --host ${HOST} --server-port ${PORT}
      --trust-remote-code --no-enable_prefix_caching
    flags: {tp: -tp, dp: [], ep: [], block_size: --block-size}
    gpus: [-tp]
    health: /health
    router_health: /v1/models
    ports:
      http: {prefill: 8010, decode: 8020, router: 8000}
      metrics: {router: 29100}
    env: {ATOM_HOST_IP: "${HOST}", SAFETENSORS_FAST_GPU: "1"}
    transfers:
      mooncake:
        ports:
          handshake: {prefill: 6301, decode: 7301, per_rank: true}
        prefill: [--kv-transfer-config, '{"kv_role":"kv_producer","kv_connector":"mooncake","proxy_ip":"${HOST}","handshake_port":${HANDSHAKE_PORT}}']
        decode: [--kv-transfer-config, '{"kv_role":"kv_consumer","kv_connector":"mooncake","proxy_ip":"${HOST}","handshake_port":${HANDSHAKE_PORT}}']
    router: >-
      atomesh launch --host ${HOST} --port ${PORT} --pd-disaggregation --prefill ${PREFILL_URL} --decode ${DECODE_URL}
      --policy random --backend atom --disable-health-check --disable-circuit-breaker --prometheus-port ${METRICS_PORT}
  roles:
    decode:
      flags: --cudagraph-capture-sizes [1,2,4,8,16,24,32,40,48,56,64,72,80,88,96,104,112,120,128,136,144,152,160,168,176,184,192,200,208,216,224,232,240,248,256]
  caveats: ["it adds Mooncake's folder in the image to LD_LIBRARY_PATH; set that under `env` if the servers need it"]

sets: {MODEL_NAME: model.model, IMAGE: image, DOCKER_IMAGE_NAME: image, KV_P2P_TRANSFER: transfer}
ignored: [CLIENT_*, NODE_LIST, NODELIST, SLURM_*]
refused:
  MODEL_PATH: ["", "export MODEL_DIR for the folder of models, or pass --set model.path=PATH"]
  EXTRA_SERVER_ARGS: ["", add them to the recipe's flags]
  KV_OFFLOADING: [none, write a recipe with those flags]
  IS_AGENTIC: ["0", write a recipe with those flags]
