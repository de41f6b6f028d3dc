#pragma once

#include <memory>
#include <string>
#include <vector>

#include "eval/dataset.h"
#include "eval/settings.h"

namespace evalbisect {

// The questions of one evaluation and their prompts. Prompts are made on demand, to keep memory small.
class Exam {
 public:
  // Loads the datasets. Throws InputError.
  explicit Exam(EvalSettings settings);

  const EvalSettings& settings() const { return settings_; }
  const Dataset& dataset() const { return *dataset_; }
  const std::vector<int>& rows() const { return rows_; }  // The scored rows, ascending.

  // A text, or for the chat API a list of messages.
  Json prompt(int row) const;

  // Every setting that changes a prompt or a reply, and its hash. The choice of rows is not part of it: runs
  // compare on the rows that they share.
  Json protocol() const;
  std::string protocol_key() const;

 private:
  void choose_rows();
  void choose_shots();

  EvalSettings settings_;
  std::string padding_;
  std::shared_ptr<const Dataset> dataset_, shot_source_;
  std::vector<int> rows_;
  std::vector<std::vector<uint32_t>> shots_;  // By row; or one list for all.
};

}  // namespace evalbisect
