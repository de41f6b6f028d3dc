#pragma once

#include "model/findings/narrowing.h"
#include "model/run.h"

namespace evalbisect {

inline constexpr const char* kEngine = "engine";
inline constexpr const char* kImage = "image";

// The sources that two runs had at different revisions, less those that follow the engine's commit.
Strings moved_sources(const Run& pass, const Run& failure);

struct Needed {
  Strings names;
  bool move_together = false;  // They do not run apart.
};

// Which of the things that moved a failure needs. `launch` tries the last pass with only those moved. That it
// fails with all and passes with none is taken as known, and each launch is believed, since a search will
// prove the answer.
Needed find_needed(const Strings& moved, const std::function<SetReading(const Strings&)>& launch);

}  // namespace evalbisect
