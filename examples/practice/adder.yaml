engine: engine.yaml
model: {path: adder}
source: {repo: engine}
flags: --max-model-len 4096
block_size: 16
matrix:
  topology.mode: [aggregated, 1p1d]
eval: {dataset: sums.jsonl, order: dataset, concurrency: 1, fingerprint: false}
