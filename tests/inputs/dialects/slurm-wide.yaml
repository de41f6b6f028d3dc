# Made up, in the shape of a Slurm recipe of SGLang's CI.
resources: {prefill_workers: 2, decode_workers: 1}
backend:
  sglang_config:
    prefill: {tensor-parallel-size: 8, expert-parallel-size: 8, data-parallel-size: 8}
    decode: {tensor-parallel-size: 16, expert-parallel-size: 16, data-parallel-size: 16}
model:
  env: {SGLANG_USE_AITER: 1}
  server_args: [--model-loader-extra-config, '{"num_threads": 4}', --watchdog-timeout, 900]
runtime:
  image: org/sglang:v0.5.15
  attention_backend: aiter
  moe_a2a_backend: mori
  kv_transfer_backend: mori
  dist_socket_ifname: eno0
  rocm700a: 0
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
  wide_ep:
    kv_cache_dtype: fp8_e4m3
    prefill_mem_fraction_static: 0.75
    decode_mem_fraction_static: 0.85
    prefill_chunked_prefill_size: 4096
    prefill_max_running_requests: 96
    decode_max_running_requests: 192
    common_extra_flags: "--enable-dp-lm-head"
    prefill_extra_flags: "--context-length 5000"
    decode_extra_flags: "--disable-cuda-graph"
    prefill_extra_env: {MORI_MAX_DISPATCH_TOKENS_DECODE: 256}
    decode_extra_env: {MORI_MAX_DISPATCH_TOKENS_DECODE: 64}
bench:
  concurrencies: [2, 32]
  num_prompts_factor: 2
  random_range_ratio: 1.0
  accuracy: {enabled: true, num_shots: 4, num_questions: 500, threshold: 0.8}
