#pragma once

// Summaries of one launch's answers in the order in which the questions were sent.

#include <cstddef>
#include <span>

#include "stats/baseline.h"

namespace evalbisect {

struct SentAnswer {
  std::size_t question = 0;
  bool correct = false;
};

Marks marks_by_question(std::span<const SentAnswer> answers);

// 0 if there are none.
double share_right(std::span<const SentAnswer> answers);

// The position from which accuracy is lower than before it, beyond reasonable doubt; 0 if there is none.
std::size_t late_onset(std::span<const SentAnswer> answers);

// How a launch differs from an earlier one on the questions that both answered.
struct AnswerFlips {
  double common = 0;
  double kept = 0;  // Right in both.
  double lost = 0;
  double gained = 0;

  // The net loss, in standard deviations of what two healthy launches with launch noise `tau` show.
  double z(double tau) const;
};
AnswerFlips count_flips(const Marks& before, std::span<const SentAnswer> after);

}  // namespace evalbisect
