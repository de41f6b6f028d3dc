# How to start and watch the toy server. vLLM, SGLang and llama.cpp have such a profile built in.
# Python starts faster with -S.
name: toy
serve: python3 -S ${SOURCE}/server.py --port ${PORT}
flags: {block_size: --block-size}
prefill: --role prefill
decode: --role decode
router: python3 -S ${SOURCE}/server.py --port ${PORT} --role router --prefill-port ${PREFILL_PORT} --decode-port ${DECODE_PORT}
health: /health
transfer_proof: [{role: decode, counter: kv_received_total}]
