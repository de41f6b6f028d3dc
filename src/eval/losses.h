#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "result/answer.h"

namespace evalbisect {

// Says why an answer scored nothing. These are heuristics for a person to read; no verdict rests on them.
class LossClassifier {
 public:
  // `questions` are those that were asked, so that a reply to one of the others can be recognised.
  LossClassifier(std::vector<std::string> questions, bool has_stop_words);

  Loss classify(const Answer& answer);

 private:
  using Terms = std::vector<std::string>;

  double weight(const Terms& terms) const;
  bool fits_another_question(const Terms& reply, const Terms& own);

  std::vector<std::string> questions_;
  bool has_stop_words_;
  std::unordered_map<std::string, std::vector<int>> questions_with_;  // By term; built on first use.
  std::vector<double> question_weights_;
};

// The text ends in one piece repeated over and over.
bool is_looping(std::string_view text);

}  // namespace evalbisect
