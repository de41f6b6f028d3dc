#pragma once

#include "base/error.h"
#include "model/fields.h"
#include "model/json_text.h"
#include "model/protocol.h"

namespace evalbisect {

// A recipe's `eval` section. docs/reference.md describes each key.
struct Questions {
  // What is asked.
  std::string protocol, api;
  std::string dataset = "gsm8k", shots_from = "gsm8k-train";  // A built-in name, or a path.
  std::optional<int> limit;
  std::vector<int> rows;  // If given, only these.
  int shots = 5;
  bool multiturn = false;
  std::string answer_prefix;
  int pad_bytes = 0;

  // What the request says.
  std::string model;  // Empty: ask the server.
  int max_tokens = 0;
  Strings stop;
  double temperature = 0;
  std::optional<double> top_p;
  std::optional<int> top_k, seed;
  JsonText chat_template_kwargs, extra_body;
  std::string api_key;

  // How it is sent.
  int concurrency = 64;
  double timeout = 3600;
  int retries = 3, allow_failures = 0;
  bool shuffled = true;
  std::optional<int> order_seed;
  bool warm = false, fingerprint = true;

  Position where;

  const Protocol& definition() const { return find_protocol(protocol); }
};
EVALBISECT_FIELDS(Questions, protocol, api, dataset, shots_from, limit, rows, shots, multiturn, answer_prefix,
                  pad_bytes, model, max_tokens, stop, temperature, top_p, top_k, seed, chat_template_kwargs,
                  extra_body, api_key, concurrency, timeout, retries, allow_failures, shuffled, order_seed,
                  warm, fingerprint)

// GSM8K as the protocol's own tool asks it. An empty `api` is the protocol's first.
Questions usual_questions(const std::string& protocol, const std::string& api = "");

inline bool is_builtin_dataset(const std::string& name) {
  return name == "gsm8k" || name == "gsm8k-train" || name == "smoke";
}

// Every setting that changes a prompt or a reply. The choice of rows is not one: runs compare on the rows
// that they share.
struct ProtocolSettings {
  std::string protocol, api, dataset;  // A dataset is named by the hash of its rows.
  int shots = 0;
  std::string shots_from;
  bool multiturn = false;
  std::string answer_prefix;
  int pad_bytes = 0, max_tokens = 0;
  Strings stop;
  double temperature = 0, top_p = 1;
  int top_k = -1;
  std::optional<int> seed;
  JsonText chat_template_kwargs, extra_body;

  std::string key() const;  // Scores compare only if this is equal.
};
EVALBISECT_FIELDS(ProtocolSettings, protocol, api, dataset, shots, shots_from, multiturn, answer_prefix,
                  pad_bytes, max_tokens, stop, temperature, top_p, top_k, seed, chat_template_kwargs,
                  extra_body)

// A recipe's `gate` section.
struct Gate {
  std::optional<double> min_accuracy, min_accept_length;
  std::string metric;
  bool fingerprint = false, early_stop = true;
  std::optional<double> alpha, margin, tau;
  int launches = 5;  // The most that are spent on a result that stays in doubt.
};
EVALBISECT_FIELDS(Gate, min_accuracy, min_accept_length, metric, fingerprint, early_stop, alpha, margin, tau,
                  launches)

}  // namespace evalbisect
