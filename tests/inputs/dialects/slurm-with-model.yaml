# Made up, in the shape of a Slurm recipe of SGLang's CI.
resources: {prefill_workers: 1, decode_workers: 1}
backend:
  sglang_config:
    prefill: {tensor-parallel-size: 8, expert-parallel-size: 1, data-parallel-size: 1}
    decode: {tensor-parallel-size: 8, expert-parallel-size: 1, data-parallel-size: 1}
model:
  env: {SGLANG_USE_AITER: 1}
  server_args: [--model-loader-extra-config, '{"num_threads": 4}', --watchdog-timeout, 900]
runtime:
  image: org/sglang:v0.5.15
  prefill_attention_backend: aiter
  decode_attention_backend: triton
  ib_devices: nic0,nic1
  prefill_port: 31001
  decode_port: 31002
  prefill_bootstrap_port: 9101
  decode_bootstrap_port: 9102
  lb_port: 8000
  mem_fraction_static: 0.70
  page_size: 64
  max_running_requests: 48
  chunked_prefill_size: 2048
bench:
  concurrencies: [2, 32]
  num_prompts_factor: 2
  random_range_ratio: 1.0
  accuracy: {enabled: true, num_shots: 4, num_questions: 500, threshold: 0.8}
