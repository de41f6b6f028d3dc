# llama.cpp as a prefill and a decode server on the CPU, on which scripts/demo builds. GGUF names the model's file.
name: demo
model: SmolLM2-Instruct
topology: {mode: 1p1d}
# A small instruction-tuned model ends a few-shot completion at once, so it is asked by chat with no shots.
eval: {protocol: lm-eval-chat, shots: 0, limit: 8, concurrency: 8}
# It gets 2 or 3 of these 8 right, by the processor and the batching. So few questions show only a collapse.
gate: {min_accuracy: 0.1}
timeouts: {startup: 300, stall: 300}
