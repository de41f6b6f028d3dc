# What ROCm/MAD's scripts/sglang_disagg launcher adds to an entry of its models.yaml. See src/recipe/dialects/overlay.h.
#
# It takes MODEL_NAME, xP, yD, MODEL_PATH, DOCKER_IMAGE_NAME, DP_MODE and KV_TRANSFER_BACKEND. In a recipe, `topology.ep: true`
# is MAD's dp mode. Flags reach SGLang as the file spells them, and 1.0 refuses --enable-dp-attention and --cuda-graph-bs.
entry:
  base_flags:
  arch_flags:
  tp_flags:
  dp_flags:
  prefill: {tp: null, dp: null}
  decode: {tp: null, dp: null}
  experimental_flags:

# Before the entry's flags.
tp_flags:
  prefill: &balance --load-balance-method round_robin --prefill-round-robin-balance
  decode: *balance
dp_flags:
  prefill: &follow --load-balance-method follow_bootstrap_room --prefill-round-robin-balance
  decode: *follow

# Its variables' defaults name one site's network devices.
always:
  vendor: amd
  engine: {extends: sglang, default_transfer: mori}
  model:
    base_flags: >-
      --disaggregation-ib-device ${IB_DEVICES:-mlx5_0,mlx5_2,mlx5_3,mlx5_4,mlx5_5,mlx5_7,mlx5_8,mlx5_9}
      --trust-remote-code --decode-log-interval 1 --log-level-http warning
    env:
      SGLANG_USE_AITER: "1"
      SGLANG_MORI_FP8_DISP: "True"
      SGLANG_DISAGGREGATION_BOOTSTRAP_TIMEOUT: "1200"
      SGLANG_DISAGGREGATION_WAITING_TIMEOUT: "1200"
      NCCL_IB_HCA: &devices ${IB_DEVICES:-mlx5_0,mlx5_2,mlx5_3,mlx5_4,mlx5_5,mlx5_7,mlx5_8,mlx5_9}
      MORI_RDMA_DEVICES: *devices
      NCCL_IB_GID_INDEX: "3"
      MORI_IB_GID_INDEX: "3"
      NCCL_CROSS_NIC: "1"
      NCCL_NET_GDR_LEVEL: "3"
      MORI_QPS_PER_CONNECTION: "4"
  timeouts: {startup: 4000}
  caveats: ["its tuning of NCCL and its choice of socket interface are left to your environment"]

dp:
  model:
    env:
      SGLANG_MORI_FP4_DISP: "False"
      SGLANG_MORI_FP8_COMB: "False"
      SGLANG_MORI_DISPATCH_INTER_KERNEL_SWITCH_THRESHOLD: "320"
      MORI_MAX_DISPATCH_TOKENS_DECODE: "160"
      MORI_SHMEM_HEAP_SIZE: "17179869184"
    decode: {env: {SGLANG_MORI_NUM_MAX_DISPATCH_TOKENS_PER_RANK: "${MORI_MAX_DISPATCH_TOKENS_DECODE:-160}"}}

sets: {MODEL_NAME: model.model, MODEL_PATH: model.path, DOCKER_IMAGE_NAME: image, IMAGE: image, KV_TRANSFER_BACKEND: transfer}
refused:
  MODELS_YAML: ["", pass the file as --models]
  RUN_MORI: ["1", "without it MAD uses another script, so set KV_TRANSFER_BACKEND"]
