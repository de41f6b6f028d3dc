#pragma once

#include "check/questions/exam.h"
#include "model/experiment.h"
#include "trial/fault.h"
#include "trial/stack/counters.h"

// The steps that turn a scored evaluation into a run's final record.
namespace evalbisect {

void note_missing_base(Run& run);

// Empties the servers' caches between evaluations, or notes in the run that it could not.
void flush_caches(Stack& stack, Run& run);

// Reads the transfer's proof and the accept length, and fails a run that lacks what the recipe requires.
void apply_counters(Run& run, const Experiment& experiment, const Stack& stack,
                    const CounterSnapshot& before);

void apply_fault(Run& run, const Fault& fault);

// An expected failure counts as a pass. Any other ending says what was expected instead.
void apply_expectation(Run& run, const std::optional<Expectation>& expect);

}  // namespace evalbisect
