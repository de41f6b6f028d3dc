# Decode context parallelism on 8 NVIDIA A10, which once scored 1% where DCP 1 was sound.
name: qwen3-30b-a3b-dcp
model: Qwen3-30B-A3B
vendor: nvidia
topology: {mode: aggregated, tp: 8, dcp: 2}
flags: --random-seed 42
# sglang-chat leaves its five shots out of the score; this protocol asks all 1,319 questions.
eval:
  protocol: vllm
  api: chat
  order: dataset
  max_tokens: 1024
  top_p: 1
  chat_template_kwargs: {enable_thinking: false}
gate: {min_accuracy: 0.9}
matrix:
  topology.dcp: [1, 2]
