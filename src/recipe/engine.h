#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/node.h"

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
};

struct LogRules {
  std::vector<LogSignature> errors;
  Strings ignore;    // Lines of healthy servers that look like errors.
  Strings progress;  // Lines that show work being done.
};

// A Prometheus counter of one role, summed over its labels.
struct Counter {
  std::string role, name;
};

// Evidence that the KV cache moved: over an evaluation, `counter` grows by at least `share` of what `of`
// grows by, or of the answered requests if there is no `of`.
struct TransferProof {
  Counter counter;
  std::string of;
  double share = 1;
  bool starts_absent = false;  // The server lists it only after the first transfer.
  std::string less;            // A counter of what need not move, which is taken off `of`.
};

// A value that a server reports, at a dotted path in the JSON of an endpoint.
struct JsonEndpoint {
  std::string path, key;
};

// An engine profile with one of its ways to transfer the KV cache chosen. docs/engines.md has the schema.
struct Engine {
  std::string name;
  std::string transfer;
  Node profile;  // Commands, flag names, ports and env stay nodes, so that a plan can say where each came
                 // from.

  std::string health, router_health, metrics;
  std::string flush;  // Empty if the engine has no such endpoint.
  bool flush_at_router = false;
  JsonEndpoint version;
  std::vector<TransferProof> proofs;
  std::vector<Counter> transfer_failures;
  Strings progress_counters;
  std::string accepted_tokens, drafts;  // Counters: the accept length is 1 + accepted / drafts.
  JsonEndpoint accept_length;           // Or the server's own figure.
  Strings cache_variables;
  Strings packages;  // A command that prints NAME==VERSION lines.
  LogRules log;
};

Strings builtin_engine_names();

// `entry` is a built-in name or a profile, which may extend one. A null `transfer` is the vendor's default.
Engine read_engine(const Node& entry, const Node& transfer, const std::string& vendor);

}  // namespace evalbisect
