#pragma once

#include <memory>
#include <string>
#include <vector>

#include "check/questions/dataset.h"
#include "model/questions.h"

namespace evalbisect {

// The questions of one evaluation and their prompts. Prompts are made on demand, to keep memory small.
class Exam {
 public:
  // Loads the datasets. Throws InputError.
  explicit Exam(Questions settings);

  const Questions& settings() const { return settings_; }
  const Dataset& dataset() const { return *dataset_; }
  const std::vector<int>& rows() const { return rows_; }  // The scored rows, ascending.

  // A text, or for the chat API a list of messages.
  Json prompt(int row) const;

  ProtocolSettings protocol() const;

 private:
  void choose_rows();
  void choose_shots();

  Questions settings_;
  std::string padding_;
  std::shared_ptr<const Dataset> dataset_, shot_source_;
  std::vector<int> rows_;
  std::vector<std::vector<uint32_t>> shots_;  // By row; or one list for all.
};

}  // namespace evalbisect
