# SGLang's basic disaggregation test on one AMD MI35x node. A change to the KV pool's layout once made it answer
# with garbage while every transfer succeeded.
name: qwen3-8b-1p1d
model: Qwen3-8B
vendor: amd
transfer: mooncake
topology: {mode: 1p1d, tp: 1}
watch: ["python/sglang/srt/disaggregation/**", "python/sglang/srt/mem_cache/**"]
eval: {protocol: sglang-few-shot, limit: 200, concurrency: 128}
gate: {min_accuracy: 0.7}
