#include "trial/replay.h"

#include <fmt/format.h>

#include "model/differences.h"
#include "recipe/plan/plan.h"
#include "runner/machine.h"
#include "trial/script/stand_alone.h"

namespace evalbisect {

void check_replayable(const Replay& replay) {
  Strings missing = replay.secrets;
  std::erase_if(missing, [](const std::string& name) { return !env_value(name.c_str()).empty(); });
  if (!missing.empty())
    throw InputError("secrets are never stored, and this launch needs them; export " + join(missing, ", "));
  const Pins& pins = replay.experiment.pins;
  if (replay.experiment.needs_checkout() && !pins.commit.empty() && !fs::exists(pins.repo))
    throw InputError(fmt::format(
        "this launch needs a checkout of {}, and its repository '{}' is not here; pass --repo DIR",
        pins.commit, pins.repo));
}

Reproduction preview_reproduction(const Replay& replay, const std::optional<Run>& original) {
  Reproduction result{.original = original, .commands = show_commands(replay)};
  if (!original) return result;
  Run here = *original;
  here.surroundings.host = host_name();
  here.surroundings.hardware = this_machine().hardware;
  here.surroundings.system = this_machine().system;
  if (!replay.experiment.pins.commit.empty()) here.base = replay.experiment.pins.commit;
  result.differences = replay_differences(*original, here);
  return result;
}

void add_replay_notes(Reproduction& result, const Replay& replay) {
  result.notes = replay.notes;
  const bool preview = result.runs.empty();
  if (preview && !replay.secrets.empty())
    result.notes.push_back("it takes from your environment: " + join(replay.secrets, ", "));
  if (!preview && (!result.original || result.runs[result.shown].outcome != Outcome::kStartupFailed ||
                   result.verdict == ReproVerdict::kReproduced))
    return;
  const fs::path model = launch_variables(replay.experiment, preview_context(replay.experiment))
                             .expand(replay.experiment.model_path);
  if (model.is_absolute() && !fs::exists(model))
    result.notes.push_back(
        fmt::format("the model's path {} is not on this machine; see --map", model.string()));
}

}  // namespace evalbisect
