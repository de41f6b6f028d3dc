# DSpark speculation in 1P1D on one AMD MI355X node, to check a change that lets decode use the monokernel.
# Eight scores from four launches, and a fifth launch in which main must refuse the flag.
name: deepseek-v4.1-flash-1p1d
model: DeepSeek-V4.1-Flash
vendor: amd
transfer: mori
image: lmsysorg/sglang-rocm:v0.5.22-rocm10-mi35x-20261028
source: {repo: "${SGLANG_REPO:-../../sglang}", commit: HEAD}
env:
  PYTHONPATH: ${SOURCE}/python # The commit's Python code over the image's kernels.
topology: {mode: 1p1d, tp: 4}
eval: {protocol: sglang-few-shot, limit: 1319, concurrency: 64}
gate: {min_accuracy: 0.87, min_accept_length: 3}
matrix:
  tp:
    4: {topology.tp: 4}
    2: {topology.tp: 2, flags+: [--engram-config, '{"placement":"cpu"}']}
  monokernel:
    "no": {}
    "yes": {roles.decode.flags+: --enable-amd-monokernel}
  # The new kernels run only on batches of up to 8 requests.
  eval.concurrency: [64, 8]
  include:
    - source.commit: main
      monokernel: "yes"
      expect: {outcome: startup_failed, message: PD disaggregation is in use and the spec does not accept it}
