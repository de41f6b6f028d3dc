# What InferenceX's launchers in benchmarks/multi_node/amd_utils share, whatever the engine.
always:
  vendor: amd
  model: {path: "${MODEL_DIR:-/it-share/data}/${MODEL_NAME}"}
  eval: {protocol: lm-eval-chat, stop: [</s>, <|im_end|>], max_tokens: 8192, retries: 5, timeout: 1800}
  gate: {min_accuracy: 0.90}
  timeouts: {startup: 3000}
  caveats:
    - speed is not measured, and GSM8K is asked with lm-eval's prompt, which lacks InferenceX's line on the form of the answer
    - the packages and patches of its setup_deps.sh are not applied to the image
