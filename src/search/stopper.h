#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "stats/answers.h"

namespace evalbisect {

// Collects one probe's answers, in send order, and says when more would add nothing. It owns all that it
// needs.
class ProbeStopper {
 public:
  using Rule = std::function<bool(std::span<const SentAnswer>)>;

  // Done after `questions` answers, or once `enough` says so; it is asked after 16 answers and at growing
  // steps.
  explicit ProbeStopper(std::size_t questions, Rule enough = {});

  // Answers that were already in flight when done() turned true are welcome.
  void add(std::size_t question, bool correct);
  bool done() const { return settled_ || answers_.size() >= questions_; }
  const std::vector<SentAnswer>& answers() const { return answers_; }

 private:
  std::size_t questions_;
  Rule enough_;
  std::vector<SentAnswer> answers_;
  std::size_t next_look_ = 16;
  bool settled_ = false;
};

}  // namespace evalbisect
