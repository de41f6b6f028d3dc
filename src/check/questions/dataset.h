#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/files.h"

namespace evalbisect {

inline constexpr size_t kMaxDatasetBytes = size_t{256} << 20;

struct Question {
  std::string text;
  std::string solution;  // As shown in a shot; it ends in "#### " and the gold answer.

  std::string gold() const;
};

struct Dataset {
  std::vector<Question> rows;
  std::string hash;  // Of the rows, so that it does not depend on how the file was saved.
};

// JSON Lines with `question` and `answer`. Throws InputError naming the line.
Dataset parse_dataset(const std::string& text, const std::string& file);

// "gsm8k", "gsm8k-train", "smoke" or the path of a file. Each is read once per process.
std::shared_ptr<const Dataset> load_dataset(const std::string& name);

// The text of one of GSM8K's files, verified against the manifest: from EVALBISECT_DATASETS, else the cache,
// else a download. Throws InputError for a wrong file, and std::runtime_error if it cannot be had.
std::string gsm8k_file(const std::string& file);

}  // namespace evalbisect
