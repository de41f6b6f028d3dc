#include "workflow/repro.h"

#include <fmt/format.h>
#include <limits>

#include "base/clock.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "cli/commands.h"
#include "cli/consent.h"
#include "cli/keep_options.h"
#include "cli/output.h"
#include "cli/recipe_options.h"
#include "report/bug_report.h"
#include "report/reproduction.h"
#include "runner/machine.h"
#include "store/locate.h"
#include "store/run_folder.h"
#include "trial/replay.h"
#include "trial/script/stand_alone.h"
#include "trial/trial.h"

namespace evalbisect {
namespace {

constexpr size_t kMostStdinBytes = size_t{1} << 20;

struct ReproArguments {
  std::string reference, choice, command, store, script, recipe_file, report;
  ReplayChanges changes;
  TargetArguments target;
  std::optional<int> repeat;
  KeepArguments keep;
  bool dry_run = false, yes = false;
  Output output;

  // No run's id has a blank in it, so a command line may also stand in a run's place.
  std::string pasted() const {
    if (reference.empty() == command.empty()) throw InputError("give either a run, or --command");
    if (command == "-") return decode_text(read_file("/dev/stdin", kMostStdinBytes));
    std::error_code too_long;
    const bool is_command = contains(reference, " ") &&
                            (contains(reference, "vllm") || contains(reference, "sglang")) &&
                            !fs::exists(reference, too_long);
    return is_command ? reference : command;
  }

  ReproOptions options() const {
    ReproOptions chosen{.repeats = repeat.value_or(1), .keep_for = keep.seconds()};
    if (chosen.keep_for && chosen.repeats > 1)
      throw InputError("--keep leaves one stack up, so it excludes --repeat");
    return chosen;
  }
};

void write_named_file(const std::string& path, const std::string& text) {
  write_file(fs::absolute(path), text);
  say("Wrote " + path);
}

void write_stand_alone_script(const std::string& path, const Replay& replay,
                              const std::optional<Run>& original) {
  const std::string script = stand_alone_script(replay, original ? &*original : nullptr);
  if (contains(show_commands(replay), "$EVALBISECT"))
    warn("this stack's router is evalbisect's own, so the script needs evalbisect to start it");
  if (replay.experiment.gate.fingerprint) warn("the script scores answers, and takes no fingerprint");
  back_up(path);
  write_named_file(path, script);
  fs::permissions(path, fs::perms::owner_exec | fs::perms::group_exec, fs::perm_options::add);
}

// Of the failure: the new run if it shows the recorded symptom or there is no other, else the recorded one.
void write_bug_report(const std::string& path, const Reproduction& result, const Store& store) {
  const bool is_new = !result.runs.empty() && (!result.original || !is_fault(result.original->outcome) ||
                                               result.verdict == ReproVerdict::kReproduced);
  const Run& run = is_new ? result.runs[result.shown] : *result.original;
  const bool repeated = result.original && !result.runs.empty();
  const std::string where = result.other_code ? ", with other code" : "";
  write_named_file(path, redact(bug_report(run, answers_to_show(run),
                                           store.command({"repro", store.holds(run) ? run.id : run.dir}),
                                           repeated ? reproduction_headline(result) + where : "")
                                    .markdown()));
}

int repro_run(const ReproArguments& given) {
  const Store store(given.store);
  const ReproOptions options = given.options();
  ReplayChanges changes = given.changes;
  changes.pins = given.target.pins();
  changes.replaces_patch = !given.target.patch.empty();
  const std::string pasted = given.pasted();
  std::optional<Run> original;
  if (pasted.empty()) original = locate_run(store, given.reference, given.choice);
  Replay replay =
      original ? replay_of_run(*original, changes) : replay_of_command(pasted, changes, gpu_vendor());
  if (!given.target.candidate.empty()) warn_of_unused_candidate({replay.experiment});
  RealLauncher launcher(store);
  Reference reference;
  if (changes.failed_only) {
    replay.experiment = failed_questions_only(replay.experiment, *original, recipe_editor());
    replay.notes.push_back(fmt::format(
        "only the {} that failed are asked, with a floor to suit, so a pass is not the recipe's full gate",
        count_of(replay.experiment.questions.rows.size(), "question")));
  } else if (original) {
    reference = recorded_reference(*original, launcher);
    // A verdict that took several launches may take them again.
    if (!original->gate.earlier_launches.empty()) reference.launch_budget = replay.experiment.gate.launches;
  }

  const bool launches = !given.dry_run && given.script.empty() && given.recipe_file.empty();
  if (!launches && !original && !given.report.empty())
    throw InputError("a pasted command must run before --report can describe it");
  for (const std::string& path : {given.script, given.recipe_file, given.report}) {
    if (!path.empty() && !fs::is_directory(fs::absolute(path).parent_path()))
      throw InputError({path}, "its folder does not exist");
  }
  if (launches && original && !store.holds(*original) && !given.yes) {
    say("This run is from outside the store, so it needs your consent or --yes. It executes as you:\n\n" +
        show_commands(replay) + "\n");
    check_replayable(replay);
    ask_consent();
  }
  if (!given.script.empty()) write_stand_alone_script(given.script, replay, original);
  back_up(given.recipe_file);
  if (!given.recipe_file.empty())
    write_named_file(given.recipe_file, recipe_editor().file_text(replay.experiment));
  if (launches) check_replayable(replay);
  Reproduction result = launches
                            ? reproduce({replay.experiment, reference}, original, options, launcher, store)
                            : preview_reproduction(replay, original);
  add_replay_notes(result, replay);
  result.other_code =
      !given.target.commit.empty() || !given.target.candidate.empty() || !given.target.patch.empty() ||
      std::ranges::any_of(changes.sets, [](const std::string& set) { return set.starts_with("image="); });
  if (!given.report.empty()) write_bug_report(given.report, result, store);
  const std::vector<Answer> answers =
      launches ? answers_to_show(result.runs[result.shown]) : std::vector<Answer>();
  given.output.print(reproduction_json(result), reproduction_report(result, answers));
  return launches ? result.runs[result.shown].exit_code() : kExitPass;
}

}  // namespace

void add_repro_command(Arguments top) {
  const auto given = std::make_shared<ReproArguments>();
  Arguments command = top.command("repro", "Repeat a recorded run, and say whether it fails the same way");
  command.option("recorded", "RUN", given->reference, "A run's id, or its folder, zip or tar file")
      .option("--run", "ID", given->choice, "Which of several, by id or cell (default: the failed one)")
      .option("--command", "TEXT", given->command,
              "Run a pasted vLLM or SGLang command instead; - reads standard input")
      .flag("--dry-run", given->dry_run, "Only show its commands")
      .flag("--yes", given->yes, "Do not ask before executing a run from elsewhere")
      .option("--map", "OLD=NEW", given->changes.maps, "Replace a path or host")
      .option("--set", "KEY=VALUE", given->changes.sets, "Override a key of the recorded recipe")
      .option("--repo", "DIR", given->target.repo, "The engine's git repository (default: the recorded path)")
      .option("--commit", "REV", given->target.commit, "Another commit, to check a fix")
      .option("--candidate", "TEXT", given->target.candidate, "Another value of ${CANDIDATE}")
      .option("--patch", "FILE", given->target.patch, "Apply this patch before building")
      .flag("--failed-only", given->changes.failed_only, "Ask only the questions that failed")
      .option("--repeat", "N", given->repeat, "Launch this many times, to measure a rate", 1, 10000)
      .option("--script", "FILE", given->script, "Only write a shell script that needs no evalbisect")
      .option("--write-recipe", "FILE", given->recipe_file, "Only write the recipe")
      .option("--report", "FILE", given->report, "Write a bug report in Markdown");
  given->keep.declare(command);
  declare_store(command, given->store);
  given->output.declare(command);
  command.example("evalbisect repro nightly-runs.zip --map /data/models2=/mnt/models --report bug.md");
  command.action([given] { return repro_run(*given); });
}

}  // namespace evalbisect
