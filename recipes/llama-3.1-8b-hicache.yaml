# SGLang's hierarchical cache on ROCm, which once failed at start-up after a kernel library changed.
name: llama-3.1-8b-hicache
model: Llama-3.1-8B-Instruct
vendor: amd
topology: {mode: aggregated}
flags: --enable-hierarchical-cache --mem-fraction-static 0.7 --hicache-size 200 --device cuda
roles:
  server: {port: 11000}
eval: {protocol: sglang-few-shot}
