#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.h"

namespace evalbisect {

// The ways to ask GSM8K. Each copies an upstream tool, so that its scores compare with that tool's.
struct Protocol {
  enum class Tool { kLmEval, kSglangFewShot, kSglangRunEval, kVllm };
  enum class Shots {
    kDrawn,  // From the train rows, anew for each question.
    kFirstTrainRows,
    kFirstTestRows,     // Which are then scored too, with their answers in the prompt.
    kFirstTestRowsOnly  // Which are not scored.
  };

  std::string name;
  Tool tool;
  Shots shots;
  Strings apis;  // completions, chat or generate. The first is the default.
  int max_tokens;
  Strings stop;
  std::optional<int> seed;
  std::optional<int> limit;
  Strings metrics;  // The first is the main one.
};

Strings protocol_names();

// Throws InputError.
const Protocol& find_protocol(const std::string& name);

}  // namespace evalbisect
