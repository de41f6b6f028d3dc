# vLLM on two AMD nodes over MoRIIO, behind the MoRIIO proxy. PREFILL_IP and DECODE_IP are the nodes' addresses.
name: kimi-k2.5-1p1d
model: Kimi-K2.5-MXFP4
engine:
  extends: vllm
  router: [python3, /app/vllm/examples/disaggregated/disaggregated_serving/moriio_toy_proxy_server.py, --port, "${PORT}"]
  router_health: null # The proxy has no such endpoint.
vendor: amd
transfer: moriio
image: vllm/vllm-openai-rocm:nightly
topology: {mode: 1p1d, tp: 8}
roles:
  prefill: {host: "${PREFILL_IP}", port: 8100, ports: {handshake: 6301, notify: 61005}}
  decode: {host: "${DECODE_IP}", port: 8200, ports: {handshake: 7301, notify: 62005}}
  router: {port: 10001, ports: {discovery: 36367}}
eval: {protocol: lm-eval, limit: 250, concurrency: 16, retries: 3, timeout: 7200}
gate: {min_accuracy: 0.9}
timeouts: {startup: 5400}
