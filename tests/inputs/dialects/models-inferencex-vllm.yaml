# Made up, in the shape of InferenceX's model file for vLLM.
Dense:
  prefill_flags: "--tensor-parallel-size 8 --block-size 16"
  decode_flags: "--tensor-parallel-size 8 --block-size 16 --max-num-seqs 96"
  env: "VLLM_USE_V1=1 VLLM_ROCM_USE_AITER=0"
  hf_dir: models--org--Dense
