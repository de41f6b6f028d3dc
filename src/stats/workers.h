#pragma once

#include <span>

#include "model/run.h"

namespace evalbisect {

// Scores each worker that the answers name, if a role has several. One that does clearly worse than the
// others of its role is a regression, whatever the whole score: the sound ones can carry it over a floor.
void judge_workers(Run& run, std::span<const Answer> answers);

}  // namespace evalbisect
