#pragma once

#include "base/error.h"
#include "model/fields.h"
#include "model/json_text.h"
#include "model/protocol.h"
#include "model/service.h"

namespace evalbisect {

// A team's own test, which is run in place of questions. Its words may hold ${NAME} until it is planned.
struct TestCommand {
  std::vector<Text> words;
  std::vector<std::pair<std::string, Text>> env;
  Text image;
  Text dir;             // Absolute, unless it starts with a variable.
  std::string score;    // Which of the scores in its results counts.
  std::string scripts;  // A hash of those that it names, found by Launcher::pin().

  explicit operator bool() const { return !words.empty(); }
};
EVALBISECT_FIELDS(TestCommand, words, env, image, dir, score, scripts)

// A recipe's `eval` section. docs/keys.md describes each key.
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
  std::string prompt;        // A template. Empty: GSM8K's.
  int repeats = 1;           // Samples of each question. Row r is then a sample of question r / repeats.
  std::vector<int> lengths;  // Of the needle's prompts, in tokens.
  TestCommand command;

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
  bool usual_budget = false, usual_stop = false;  // The recipe gives none, so the dataset may choose.

  const Protocol& definition() const { return find_protocol(protocol); }
};
EVALBISECT_FIELDS(Questions, protocol, api, dataset, shots_from, limit, rows, shots, multiturn, answer_prefix,
                  pad_bytes, model, max_tokens, stop, temperature, top_p, top_k, seed, chat_template_kwargs,
                  extra_body, api_key, concurrency, timeout, retries, allow_failures, shuffled, order_seed,
                  warm, fingerprint, prompt, repeats, lengths, command)

// GSM8K as the protocol's own tool asks it. An empty `api` is the protocol's first.
Questions usual_questions(const std::string& protocol, const std::string& api = "");

inline bool is_builtin_dataset(const std::string& name) {
  return name == "gsm8k" || name == "gsm8k-train" || name == "smoke" || name == "needle";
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
  std::string prompt;
  int repeats = 1;
  std::string command;  // With the caller's variables filled in, but not those of the launch.

  std::string key() const;  // Scores compare only if this is equal.

  // Every launch samples with the same random numbers, so a second one is no new evidence.
  bool repeats_its_draws() const { return temperature > 0 && seed; }
};
EVALBISECT_FIELDS(ProtocolSettings, protocol, api, dataset, shots, shots_from, multiturn, answer_prefix,
                  pad_bytes, max_tokens, stop, temperature, top_p, top_k, seed, chat_template_kwargs,
                  extra_body, prompt, repeats, command)

// A recipe's `gate` section.
struct Gate {
  std::optional<double> min_accuracy, min_accept_length;
  std::string metric;  // Empty until Launcher::pin(), where the dataset decides.
  bool fingerprint = false, early_stop = true;
  std::optional<double> alpha, margin, tau;
  int launches = 5;  // The most that are spent on a result that stays in doubt.
  int samples = 1;   // Of each question, found by Launcher::pin().
};
EVALBISECT_FIELDS(Gate, min_accuracy, min_accept_length, metric, fingerprint, early_stop, alpha, margin, tau,
                  launches, samples)

}  // namespace evalbisect
