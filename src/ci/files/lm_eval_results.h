#pragma once

#include <optional>
#include <string>

#include "model/score.h"

// lm-eval's results, in the shape of its results file. A log tells a part of the same.
namespace evalbisect {

// `config.model_args`, which older releases write as "key=value,key=value".
Json lm_eval_model_args(const Json& results);

// The task's most lenient metric, as a share, with all that `results` tells of its settings. Nothing if the
// task has no such score. `percent` says whether scores run to 100, as TensorRT-LLM's do, if that is known.
std::optional<ReportedScore> lm_eval_score(const Json& results, const std::string& task,
                                           std::optional<bool> percent);

}  // namespace evalbisect
