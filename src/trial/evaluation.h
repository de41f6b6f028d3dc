#pragma once

#include <functional>
#include <string>

#include "eval/exam.h"
#include "eval/request_loop.h"
#include "store/run_folder.h"
#include "trial/judge.h"

namespace evalbisect {

// Sees the answers in send order, and returns true to send no more. The run is then `inconclusive`, unless
// its gate had already failed it.
using StopRule = std::function<bool(const Answer&)>;

// One exam put to one endpoint.
struct Sitting {
  const Exam& exam;
  const GateRules& gate;
  const Reference& reference;
  Endpoint endpoint;
  double stall = kDefaultStallSeconds;
  StopRule stop_when;
  bool already_warm = false;  // The same prompts have just been sent, so a warm pass needs no first one.
};

// Records in a run what is known before any question is sent.
void describe_exam(Run& run, const Exam& exam, const GateRules& gate);

// Asks, grades, stores and judges, and sets the run's outcome. The tally is kept up to date even if it
// throws, which it does when `servers` does, when interrupted, and when the store cannot be written.
void evaluate(const Sitting& sitting, ServerWatch& servers, RunWriter& writer, Run& run);

}  // namespace evalbisect
