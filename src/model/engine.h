#pragma once

#include "model/service.h"

// What is known of an engine besides its commands. docs/engines.md describes the profile that it is read
// from.
namespace evalbisect {

// A line in a server's log, and what it means.
struct LogSignature {
  enum class Rank {
    kCause,     // Says what went wrong.
    kPeer,      // Says that the other role went wrong.
    kAftermath  // Says only that the engine died; quoted if nothing better is found.
  };

  std::string kind;
  std::string pattern;  // RE2
  Rank rank = Rank::kCause;
  bool fatal = false;           // The server cannot recover, though it may take minutes to exit.
  bool infrastructure = false;  // The machine is at fault, not the engine.
  std::string unless;           // RE2. It means nothing from a process whose command matches this.
};
EVALBISECT_FIELDS(LogSignature, kind, pattern, rank, fatal, infrastructure, unless)

struct LogRules {
  std::vector<LogSignature> errors;
  Strings ignore;    // Lines of healthy servers that look like errors.
  Strings progress;  // Lines that show work being done.
};
EVALBISECT_FIELDS(LogRules, errors, ignore, progress)

// A Prometheus counter of one role, summed over its labels.
struct Counter {
  std::string role, name;
};
EVALBISECT_FIELDS(Counter, role, name)

// Evidence that the KV cache moved: over an evaluation, `counter` grows by at least `share` of what `of`
// grows by, or of the answered requests if there is no `of`.
struct TransferProof {
  Counter counter;
  std::string of;
  double share = 1;
  bool starts_absent = false;  // The server lists it only after the first transfer.
  std::string less;            // A counter of what need not move, which is taken off `of`.
};
EVALBISECT_FIELDS(TransferProof, counter, of, share, starts_absent, less)

// A value that a server reports, at a dotted path in the JSON of an endpoint.
struct JsonEndpoint {
  std::string path, key;
};
EVALBISECT_FIELDS(JsonEndpoint, path, key)

// A flag whose value multiplies the GPUs that a server needs, unless another flag is there.
struct GpuFactor {
  Strings spellings, unless;
};
EVALBISECT_FIELDS(GpuFactor, spellings, unless)

// What servers need in order to share a GPU.
struct SharedGpu {
  std::string memory_flag;      // Takes the fraction of the GPU's memory that a server may use.
  bool of_free_memory = false;  // It is a fraction of what is free as the server starts, not of the whole.
  std::vector<Setting> env;
};
EVALBISECT_FIELDS(SharedGpu, memory_flag, of_free_memory, env)

// A profile with one of its ways to transfer the KV cache chosen.
struct Engine {
  std::string name, transfer;
  std::string metrics;
  std::string flush;  // Empty if the engine has no such endpoint.
  bool flush_at_router = false, router_beside_prefill = false;
  std::vector<Setting> flush_env;  // What makes that endpoint work.
  JsonEndpoint version;
  std::vector<TransferProof> proofs;
  std::vector<Counter> transfer_failures;
  Strings progress_counters;
  std::string accepted_tokens, drafts;  // Counters: the accept length is 1 + accepted / drafts.
  JsonEndpoint accept_length;           // Or the server's own figure.
  Strings cache_variables;
  Strings packages;  // A command that prints NAME==VERSION lines.
  LogRules log;
  bool needs_gpus = false;
  std::vector<GpuFactor> gpu_factors;  // With none, a server needs one GPU for each rank.
  bool takes_gpu_memory = true;        // If so, a server that takes none has fallen back to the CPU.
  SharedGpu shared_gpu;
  Strings block_size_flag;  // With ${N} for the size.
  Strings size_flags, json_flags;
  Strings context_flags, chunk_flags;  // They give the longest sequence, and the tokens of one prefill step.
  std::vector<Strings> must_match;     // Each setting's spellings, less those that the recipe waives.
};
EVALBISECT_FIELDS(Engine, name, transfer, metrics, flush, flush_at_router, router_beside_prefill, flush_env,
                  version, proofs, transfer_failures, progress_counters, accepted_tokens, drafts,
                  accept_length, cache_variables, packages, log, needs_gpus, gpu_factors, takes_gpu_memory,
                  shared_gpu, block_size_flag, size_flags, json_flags, context_flags, chunk_flags, must_match)

}  // namespace evalbisect
