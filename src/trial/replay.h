#pragma once

#include "model/findings/reproduction.h"
#include "recipe/edit/editor.h"

namespace evalbisect {

// How a replay fits this machine. Nothing here executes anything.

// Throws InputError if a secret or the repository is missing.
void check_replayable(const Replay& replay);

// In place of a launch: the commands, and the differences that are known without one.
Reproduction preview_reproduction(const Replay& replay, const std::optional<Run>& original);

// What the user should know about the replay, or must supply for it.
void add_replay_notes(Reproduction& result, const Replay& replay);

}  // namespace evalbisect
