# Made up, in the shape of MAD's model file for vLLM.
_common: &common {VLLM_ROCM_USE_AITER: "1", PREFILL_CUDAGRAPH_MODE: NONE, DECODE_CUDAGRAPH_MODE: PIECEWISE}
Dense:
  env: *common
  prefill: {tp: "--tensor-parallel-size 4 --max-num-seqs 32"}
  decode: {tp: "--tensor-parallel-size 4"}
Sparse:
  env: {<<: *common, KV_BLOCK_SIZE: "16"}
  dp_flags: "--max-num-seqs 8"
  decode: {dp: "--async-scheduling"}
