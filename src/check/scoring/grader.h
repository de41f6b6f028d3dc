#pragma once

#include <span>
#include <string>

#include "check/questions/exam.h"
#include "check/scoring/losses.h"
#include "model/run.h"

namespace evalbisect {

// Fills in an answer's score from its reply and gold answer. It needs no server and no dataset.
class Grader {
 public:
  // `metric` decides `correct`; the protocol's other metrics are kept beside it.
  Grader(const Exam& exam, const std::string& metric);
  Grader(const Run& stored, std::span<const Answer> answers, const std::string& metric);

  void grade(Answer& answer);

 private:
  std::string metric_;
  Strings metrics_;
  LossClassifier losses_;
};

// Sets everything in `tally` that follows from the answers.
void count_answers(Tally& tally, std::span<const Answer> answers);

}  // namespace evalbisect
