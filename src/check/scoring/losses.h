#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/answer.h"

namespace evalbisect {

// Says why an answer scored nothing. These are heuristics, so a verdict rests on them only when most of an
// ungated run is damaged.
class LossClassifier {
 public:
  // `questions` are those that were asked, so that a reply to one of the others can be recognised.
  LossClassifier(std::vector<std::string> questions, std::vector<std::string> stop_words);

  // A reply that gives a letter or a text need have nothing else in common with its question.
  Loss classify(const Answer& answer, bool wants_number = true);

  // What can be wrong with a reply even if its number is right.
  std::optional<Loss> flaw(const Reply& reply) const;

 private:
  using Terms = std::vector<std::string>;

  double weight(const Terms& terms) const;
  bool fits_another_question(const Terms& reply, const Terms& own);

  std::vector<std::string> questions_;
  std::vector<std::string> stop_words_;
  std::unordered_map<std::string, std::vector<int>> questions_with_;  // By term; built on first use.
  std::vector<double> question_weights_;
};

}  // namespace evalbisect
