#pragma once

#include <memory>
#include <string>
#include <vector>

#include "check/questions/dataset.h"
#include "check/wire.h"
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

  const Question& question(int row) const { return dataset_->rows.at(row / settings_.repeats); }

  // A text, or for the chat API a list of messages.
  Json prompt(int row) const;

  // With a seed of its own for each sample of a question, if there is a seed.
  HttpRequest request(int row, const Endpoint& endpoint) const;

  // Needles only: the tokens that the row's prompt should have, and that the server counted for one such.
  int wanted_tokens(int row) const;
  void calibrate(int row, int counted);

  ProtocolSettings protocol() const;

 private:
  void choose_rows();
  void choose_shots();
  std::string ask(const Question& question, int row) const;
  int filler(int row) const;

  Questions settings_;
  std::string padding_;
  std::shared_ptr<const Dataset> dataset_, shot_source_;
  std::vector<int> rows_;
  std::vector<std::vector<uint32_t>> shots_;         // By row; or one list for all.
  double tokens_per_word_ = 1, other_tokens_ = 64;   // Of a needle's filler, and of the rest of its prompt.
  std::optional<std::pair<int, int>> last_counted_;  // Filler, and tokens.
};

}  // namespace evalbisect
