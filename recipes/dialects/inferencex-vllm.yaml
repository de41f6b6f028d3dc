# What InferenceX's server_vllm.sh and env.sh add to an entry of its models_vllm.yaml, over inferencex.yaml.
# See src/recipe/dialects/overlay.h.
entry: {prefill_flags: null, decode_flags: null, env: null, prefill_env: null, decode_env: null, hf_dir: null}

always:
  engine:
    extends: vllm
    default_transfer: moriio
    transfers:
      moriio:
        variables: {MORIIO_OPTIONS: ',"read_mode":true'}
        router: >-
          vllm-router --vllm-pd-disaggregation --kv-connector moriio --vllm-discovery-address ${HOST}:${DISCOVERY_PORT}
          --host ${HOST} --port ${PORT} --policy consistent_hash --prometheus-host 127.0.0.1 --prometheus-port ${METRICS_PORT}
  model:
    base_flags: --served-model-name ${MODEL_NAME} --trust-remote-code
    env: {VLLM_USE_V1: "1", VLLM_DISABLE_REQUEST_ID_RANDOMIZATION: "1"}
  env:
    NCCL_IB_HCA: ${NCCL_IB_HCA:-${IBDEVICES:-rdma0,rdma1,rdma2,rdma3,rdma4,rdma5,rdma6,rdma7}}
    MORI_RDMA_TC: ${MORI_RDMA_TC:-104}
  eval: {model: "${MODEL_NAME}"}

router_image:
  roles: {router: {image: "${VLLM_ROUTER_IMAGE:-vllm/vllm-router:nightly}"}}

sets: {MODEL_NAME: model.model, IMAGE: image, DOCKER_IMAGE_NAME: image, KV_P2P_TRANSFER: transfer}
ignored: [CLIENT_*, NODE_LIST, NODELIST, SLURM_*]
refused:
  MODEL_PATH: ["", "export MODEL_DIR for the folder of models, or pass --set model.path=PATH"]
  VLLM_MORIIO_CONNECTOR_READ_MODE: ["1", set engine.transfers.moriio.variables.MORIIO_OPTIONS]
  DECODE_MTP_SIZE: ["0", add --speculative-config to the recipe's flags]
  KV_OFFLOADING: [none, write a recipe with those flags]
  IS_AGENTIC: ["0", write a recipe with those flags]
