#include "workflow/repro/repro.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "runner/machine.h"
#include "trial/baseline.h"
#include "trial/differences.h"
#include "trial/provenance.h"
#include "workflow/repro/stand_alone.h"
#include "workflow/repro/symptom.h"

namespace evalbisect {
namespace {

std::vector<Difference> differences_from(const Run& original, const Run& run) {
  std::vector<Difference> differences = run_differences(original, run);
  // The recipe was edited to pin what ran, and what that leads to shows in the commands.
  std::erase_if(differences, [&](const Difference& difference) {
    return difference.kind == "recipe" ||
           (difference.kind == "image" && difference.after == pinned_image(original.surroundings));
  });
  return differences;
}

void hold_stack(const Stack& stack, const Run& run, double seconds) {
  say(fmt::format("{}: {}", name_of(run.outcome), run.reason));
  for (const PlannedProcess& process : stack.plan().processes)
    say(fmt::format("  {} is at {}", process.role, process.url));
  say(fmt::format("The stack stays up {}; its logs grow in {}/logs",
                  std::isinf(seconds) ? "until Ctrl-C" : "for " + format_duration(seconds), run.dir));
  try {
    for (const double until = now() + seconds; now() < until;) pause_for(std::min(1.0, until - now()));
  } catch (const Interrupted&) {
    say("Stopping the stack");
  }
}

// One repeat: as many launches as its gate asks for.
Run launch_replay(const Replay& replay, const ReproOptions& options, const Store& store) {
  Trial trial{.evaluations = {{replay.cell, replay.reference}}, .target = replay.target, .origin = "repro"};
  if (options.keep_for) {
    trial.before_teardown = [&](const Stack& stack, const Run& run) {
      if (!run.gate.launch_again) hold_stack(stack, run, *options.keep_for);
    };
  }
  for (;;) {
    Run run = launch_before(trial, store, options.deadline);
    if (!run.gate.launch_again || interrupt_signal() != 0) return run;
    trial.evaluations[0].reference.earlier.push_back(std::move(run));
  }
}

bool repeats_original(const Run& original, const Run& run) {
  return original.outcome == Outcome::kPass ? run.outcome == Outcome::kPass : same_symptom(original, run);
}

void judge_repeats(Reproduction& result) {
  const auto came_back = [&](const Run& run) {
    return result.original && repeats_original(*result.original, run);
  };
  const auto weight = [&](const Run& run) {
    return is_fault(run.outcome) ? (came_back(run) ? 3 : 2) : run.outcome == Outcome::kPass ? 1 : 0;
  };
  result.shown = std::ranges::max_element(result.runs, {}, weight) - result.runs.begin();
  for (const Run& run : result.runs) {
    result.came_back += came_back(run) ? 1 : 0;
    result.measured += came_back(run) || weight(run) > 0 ? 1 : 0;
  }
  result.rate_interval = share_interval(result.came_back, result.measured);
  const Run& shown = result.runs[result.shown];
  result.verdict = came_back(shown)                         ? ReproVerdict::kReproduced
                   : !result.original || weight(shown) == 0 ? ReproVerdict::kNoVerdict
                   : is_fault(shown.outcome)                ? ReproVerdict::kOtherSymptom
                                                            : ReproVerdict::kNotReproduced;
}

void note_missing_model(Reproduction& result, const Replay& replay) {
  const std::string& path = replay.cell.recipe.tree["model"]["path"].text;
  const Variables variables = launch_variables(replay.cell.recipe, preview_context(replay.target));
  const fs::path model = variables.expand(path, {});
  if (model.is_absolute() && !fs::exists(model))
    result.notes.push_back(
        fmt::format("the model's path {} is not on this machine; see --map", model.string()));
}

}  // namespace

void check_replayable(const Replay& replay, const std::optional<Run>& original) {
  Strings missing = replay.secrets;
  std::erase_if(missing, [](const std::string& name) { return !env_value(name.c_str()).empty(); });
  if (!missing.empty())
    throw InputError("secrets are never stored, and this launch needs them; export " + join(missing, ", "));
  const Target& target = replay.target;
  if (needs_checkout(replay.cell.recipe) && !fs::exists(target.repo)) {
    throw InputError(
        fmt::format("this launch needs a checkout of {}, and its repository '{}' is not here; pass "
                    "--repo DIR",
                    target.commit, target.repo.string()));
  }
  const Exam exam(replay.cell.eval);
  // A score against another protocol's baseline means nothing, and other questions are another run.
  const bool same_dataset = !original || json_at(original->protocol, "dataset") == exam.protocol()["dataset"];
  if (original && (replay.reference.baseline || (!same_dataset && replay.cell.recipe.axes == original->axes)))
    require_same_protocol(*original, exam.protocol(), exam.protocol_key());
}

Run launch_before(const Trial& trial, const Store& store, std::optional<double> deadline) {
  if (!deadline) return run_trial(trial, store).at(0);
  const std::stop_source stop;
  std::future<Run> run = std::async(std::launch::async, [&] {
    stop_thread_with(stop.get_token());
    return run_trial(trial, store).at(0);
  });
  if (run.wait_for(std::chrono::duration<double>(std::max(0.0, *deadline - now()))) !=
      std::future_status::ready)
    std::stop_source(stop).request_stop();
  return run.get();
}

Reproduction reproduce(const Replay& replay, const std::optional<Run>& original, const ReproOptions& options,
                       const Store& store) {
  check_replayable(replay, original);
  Reproduction result{.original = original, .notes = replay.notes};
  for (int repeat = 1; repeat <= options.repeats; ++repeat) {
    const Run& run = result.runs.emplace_back(launch_replay(replay, options, store));
    if (options.repeats > 1)
      say(fmt::format("Repeat {} of {}: {}", repeat, options.repeats, name_of(run.outcome)));
    const bool enough = options.until_reproduced && original && repeats_original(*original, run);
    const bool stopped = run.outcome == Outcome::kInterrupted || interrupt_signal() != 0;
    if (enough || stopped || run.outcome == Outcome::kBuildFailed) break;
  }
  judge_repeats(result);
  const Run& shown = result.runs[result.shown];
  if (original && !shown.processes.empty()) result.differences = differences_from(*original, shown);
  if (original && shown.outcome == Outcome::kStartupFailed && result.verdict != ReproVerdict::kReproduced)
    note_missing_model(result, replay);
  return result;
}

Reproduction preview_reproduction(const Replay& replay, const std::optional<Run>& original) {
  Reproduction result{.original = original, .commands = show_commands(replay), .notes = replay.notes};
  if (original) {
    Run here = *original;
    here.surroundings.host = host_name();
    here.surroundings.hardware = this_machine().hardware;
    here.surroundings.system = this_machine().system;
    if (!replay.target.commit.empty()) here.base = replay.target.commit;
    result.differences = differences_from(*original, here);
  }
  if (!replay.secrets.empty())
    result.notes.push_back("it takes from your environment: " + join(replay.secrets, ", "));
  note_missing_model(result, replay);
  return result;
}

}  // namespace evalbisect
