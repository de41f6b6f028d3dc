# Made up, in the shape of InferenceX's model file for SGLang.
Sparse:
  base_flags: "--log-level warning --disaggregation-transfer-backend mori"
  mtp_flags: "--speculative-algorithm NEXTN"
  dp_flags: "--enable-dp-attention"
  ep_flags: "--moe-a2a-backend mori"
  prefill:
    mem_fraction_static: 0.7
    disable_radix_cache: true
    dp: {chunked_prefill_size: "MORI_MAX_DISPATCH_TOKENS_PREFILL * PREFILL_TP_SIZE", cuda_graph_bs: "1 2"}
    no_dp: {max_running_requests: 40, chunked_prefill_size: 4096, cuda_graph_bs_range: "1-40"}
  decode:
    prefill_round_robin_balance: true
    dp: {chunked_prefill_size: "MORI_MAX_DISPATCH_TOKENS_DECODE * DECODE_TP_SIZE"}
    ep_only: {max_running_requests: 20, cuda_graph_bs_range: "1-20"}
    no_dp: {max_running_requests: 10}
