#include "search/stopper.h"

#include <algorithm>
#include <utility>

namespace evalbisect {

ProbeStopper::ProbeStopper(std::size_t questions, Rule enough)
    : questions_(questions), enough_(std::move(enough)) {}

void ProbeStopper::add(std::size_t question, bool correct) {
  answers_.push_back({.question = question, .correct = correct});
  if (done() || !enough_ || answers_.size() < next_look_) return;
  settled_ = enough_(answers_);
  next_look_ += std::max<std::size_t>(8, next_look_ / 6);
}

}  // namespace evalbisect
