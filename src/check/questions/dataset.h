#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace evalbisect {

inline constexpr size_t kMaxDatasetBytes = size_t{256} << 20;

struct Question {
  std::string text;
  std::string solution;  // As shown in a shot.
  std::string gold;
  std::string choices;        // As shown, one a line.
  int length = 0, depth = 0;  // As in Answer.

  std::string with_choices() const { return choices.empty() ? text : text + "\n" + choices; }
};

struct Dataset {
  std::vector<Question> rows;
  std::string hash;    // Of the rows, so that it does not depend on how the file was saved.
  std::string metric;  // The one that suits its answers. Empty for GSM8K's kind, where the protocol decides.
  std::optional<InputError> not_a_number;  // For the first answer that is none.
};

// "gsm8k", "gsm8k-train", "smoke" or the path of a file. Each is read once per process. Throws InputError,
// naming `asked_at` if there is no such file.
std::shared_ptr<const Dataset> load_dataset(const std::string& name, const Position& asked_at = {});

// The text of one of GSM8K's files, verified against the manifest: from EVALBISECT_DATASETS, else the cache,
// else a download. Throws InputError for a wrong file, and std::runtime_error if it cannot be had.
std::string gsm8k_file(const std::string& file);

}  // namespace evalbisect
