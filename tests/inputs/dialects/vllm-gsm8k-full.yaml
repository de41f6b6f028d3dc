# Made up, in the shape of a config of vLLM's GSM8K test.
model_name: org/large
accuracy_threshold: 0.85
tolerance: 0.03
min_acceptance_length: 2
num_questions: 1319
num_fewshot: 5
max_concurrency: 24
startup_max_wait_seconds: 900
startup_rpc_checks: [before]
final_rpc_checks: [after]
server_args: >-
  --tensor-parallel-size 2 --prefill-context-parallel-size 2 --decode-context-parallel-size 2
  --enable-expert-parallel --block-size 32
  --speculative-config '{"method":"mtp","num_speculative_tokens":2}'
env: {PYTORCH_CUDA_ALLOC_CONF: "expandable_segments:True"}
