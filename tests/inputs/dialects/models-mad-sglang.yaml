# Made up, in the shape of MAD's model file for SGLang.
Dense:
  base_flags: "--mem-fraction-static 0.6"
  prefill: {tp: "--disable-cuda-graph"}
  decode: {tp: "--cuda-graph-bs $(seq 1 16)"}
Sparse:
  dp_flags: "--enable-dp-attention"
  decode: {dp: "--cuda-graph-bs $(seq 1 4)"}
