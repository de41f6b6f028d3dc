# llama.cpp with a fault in the KV hand-off. DAMAGE is one of corrupt_hand_off.py's kinds.
extends: llama.cpp
serve: >-
  env ROLE=${ROLE} WORKER=${WORKER} python3 ${TEST_SUPPORT}/corrupt_hand_off.py ${DAMAGE}
  llama-server -m ${MODEL_PATH} --host ${HOST} --port ${PORT} --metrics
