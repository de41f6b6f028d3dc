#pragma once

#include "model/findings/bisection.h"
#include "workflow/bisect/stage.h"

// Fills in a BisectResult from a finished Stage.
namespace evalbisect {

PointEvidence evidence_at(const Stage& stage, size_t point);
SearchStage describe_stage(const Stage& stage);

// As its status has it, except that two ends of damaged text are not "no fault".
SearchVerdict verdict_of(const Stage& stage);

// Sets the verdict and all that backs it: suspects, symptom, the runs on either side and their replies.
void adopt_findings(BisectResult& result, const Stage& stage);

// For a good end that fails: how its surroundings differ from those of its last passing run.
void explain_good_end(BisectResult& result, const Stage& stage, const Store& store);

}  // namespace evalbisect
