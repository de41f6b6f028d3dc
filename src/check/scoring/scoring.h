#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace evalbisect {

struct Score {
  std::optional<std::string> extracted;  // Nothing: the reply has no answer that this metric can read.
  bool correct = false;
};

// strict-match, flexible-extract (lm-eval); last-integer (SGLang's few-shot script, vLLM's); last-number
// (SGLang's run_eval); and numeric, our own, which compares by value. For letters: choice (sgl-eval, and
// more), simple-evals (SGLang's GPQA script) and mmlu-pro (lm-eval). For other answers: boxed, exact and
// contains.
Strings metric_names();

bool is_choice_metric(const std::string& metric);
bool is_number_metric(const std::string& metric);

// Those that are recorded beside `metric`, which is among them. `usual` are the protocol's.
Strings metrics_beside(const std::string& metric, Strings usual);

// Each metric keeps its tool's quirks: for lm-eval 18.00 is not 18, and for last-integer -10 is 10.
Score score_reply(const std::string& metric, std::string_view reply, const std::string& gold,
                  std::string_view question = {});

}  // namespace evalbisect
