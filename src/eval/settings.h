#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/node.h"
#include "eval/protocol.h"

namespace evalbisect {

// A recipe's `eval` section, with the protocol's defaults filled in. docs/reference.md describes each key.
struct EvalSettings {
  Position where;

  // What is asked.
  const Protocol* protocol = nullptr;
  std::string api;
  std::string dataset, shots_from;  // For load_dataset().
  std::optional<int> limit;
  std::vector<int> rows;  // If given, only these.
  int shots = 0;
  bool multiturn = true;
  std::string answer_prefix;
  int pad_bytes = 0;

  // What the request says.
  std::string model;  // Empty: ask the server.
  int max_tokens = 0;
  Strings stop;
  double temperature = 0;
  std::optional<double> top_p;
  std::optional<int> top_k, seed;
  Json chat_template_kwargs, extra_body;
  std::string api_key;

  // How it is sent.
  int concurrency = 0;
  double timeout = 0;
  int retries = 0;
  int allow_failures = 0;
  bool shuffled = true;
  std::optional<int> order_seed;
  bool warm = false;
  bool fingerprint = true;
};

// Variables must be filled in already. Paths are relative to `dir`. Throws InputError.
EvalSettings read_eval_settings(const Node& eval, const fs::path& dir);

}  // namespace evalbisect
