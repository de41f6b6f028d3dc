#include "workflow/narrow/narrow.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "search/narrow.h"
#include "workflow/narrow/sets.h"

namespace evalbisect {
namespace {

// With this many more of each, scores that only straddle the floor pass for a finding under once in 500.
constexpr int kChecksNearTheFloor = 3;

constexpr const char* kStraddles =
    "The scores straddle the floor: the same configuration both passed and failed";

ChangeSet all_but(ChangeSet changes, size_t index) {
  std::erase(changes, index);
  return changes;
}

class Narrower {
 public:
  Narrower(const NarrowOptions& options, const RecipeEditor& editor, Launcher& launcher, const Store& store)
      : options_(options),
        editor_(editor),
        store_(store),
        session_(launcher, store,
                 {.origin = "narrow",
                  .max_launches = options.max_launches,
                  .deadline = options.deadline,
                  .quiet = true}),
        sets_(options, editor, session_),
        criteria_(options.fix, options.baseline),
        result_{.fix = options.fix, .differences = sets_.changes().descriptions} {}

  Narrowing run() {
    const double started = now();
    session_.launcher.say(fmt::format("Narrowing {} {}", count_of(result_.differences.size(), "difference"),
                                      options_.good ? "between the recipes" : "from the simplest stack"));
    try {
      launch_ends();
      while (next_step().probe && !straddles(next_step())) probe(*next_step().probe);
      conclude(next_step());
    } catch (const NarrowingStopped& stopped) {
      result_.reason =
          fmt::format("The search is not finished: {}. The same command goes on with it, given the budget",
                      stopped.what());
      if (criteria_.symptom()) result_.so_far = described(next_step().changes);
    }
    if (const auto& symptom = criteria_.symptom())
      result_.symptom = name_of(symptom->outcome) + ": " + symptom->reason;
    result_.interrupted = interrupt_signal() != 0;
    const Session::Costs costs = session_.costs();
    result_.launches = costs.launches;
    result_.resumed_launches = costs.resumed_launches;
    result_.questions = costs.questions;
    if (result_.launches > 0 && result_.launches == result_.resumed_launches && !result_.interrupted)
      result_.notes.emplace_back("this call launched nothing; --fresh starts the search again");
    result_.seconds = now() - started;
    return std::move(result_);
  }

 private:
  Strings described(const ChangeSet& changes) const {
    Strings texts;
    for (const size_t index : changes) texts.push_back(result_.differences[index]);
    return texts;
  }

  // The last run of a set: the first that does not pass, or the last of the repeats.
  Run run_of(const ChangeSet& applied) {
    for (int repeat = 1;; ++repeat) {
      Run run = sets_.next_run(applied, criteria_);
      if (!criteria_.symptom() && applied == sets_.bad_end() && is_fault(run.outcome))
        criteria_.set_symptom(run);
      if (repeat >= options_.repeats || criteria_.reading_of(run) != SetReading::kPasses) return run;
    }
  }

  void record(NarrowingProbe probe) {
    const size_t size = probe.applied.size();
    session_.launcher.say(fmt::format("  {}: {}",
                                      size == 0   ? "no change"
                                      : size <= 3 ? join(described(probe.applied), ", ")
                                                  : count_of(size, "change"),
                                      replace_all(name_of(probe.reading), "_", " ")));
    result_.probes.push_back(std::move(probe));
  }

  void record(const ChangeSet& applied, const Run& run) {
    record({applied, criteria_.reading_of(run), run.id, run.reason});
  }

  void probe(const ChangeSet& applied) {
    const std::string objection = sets_.objection(applied);
    if (objection.empty()) {
      record(applied, run_of(applied));
    } else {
      record({applied, SetReading::kCannotRun, "", objection});
    }
  }

  void launch_ends() {
    const ChangeSet bad_end = sets_.bad_end();
    const ChangeSet good_end = sets_.good_end();
    const Run bad = run_of(bad_end);
    if (!criteria_.wants_baseline() || bad_end == good_end || !sets_.objection(good_end).empty()) {
      record(bad_end, bad);
      return;
    }
    const Run good = run_of(good_end);
    record(bad_end, criteria_.compare_ends(sets_.cell_of(good_end), good, sets_.cell_of(bad_end), bad));
    record(good_end, good);
  }

  SetReading search_result(const NarrowingProbe& probe) const {
    if (probe.reading == SetReading::kPasses) return SetReading::kPasses;
    if (probe.reading == SetReading::kFails) return SetReading::kFails;
    // Whatever the symptom, a set that fails is no fix.
    if (options_.fix && probe.reading == SetReading::kOtherFailure && !probe.applied.empty())
      return SetReading::kFails;
    // A large model may not even start on the simplest stack. That stack then lacks the fault all the same.
    const bool simplest = !options_.good && probe.applied.empty() && !result_.differences.empty();
    return simplest ? SetReading::kPasses : SetReading::kOtherFailure;
  }

  NarrowStep next_step() const {
    std::vector<NarrowObservation> seen;
    seen.reserve(result_.probes.size());
    for (const NarrowingProbe& probe : result_.probes) seen.push_back({probe.applied, search_result(probe)});
    return next_narrow_step({result_.differences.size(), options_.fix, std::numeric_limits<size_t>::max()},
                            seen);
  }

  bool straddles(const NarrowStep& step) const { return step.intermittent && criteria_.near_the_floor(); }

  // The latest probe of a set that read so.
  const NarrowingProbe* find_probe(const ChangeSet& applied, std::optional<SetReading> reading = {}) const {
    const auto found =
        std::find_if(result_.probes.rbegin(), result_.probes.rend(), [&](const NarrowingProbe& probe) {
          return probe.applied == applied && probe.reading == reading.value_or(probe.reading);
        });
    return found == result_.probes.rend() ? nullptr : &*found;
  }

  // The reason not to believe the finding, if there is one.
  std::string doubt_about(const ChangeSet& found) {
    std::vector<ChangeSet> grounds{found};
    for (const size_t index : found) grounds.push_back(all_but(found, index));
    for (const ChangeSet& applied : grounds) {
      for (int check = 0; criteria_.near_the_floor() && check < kChecksNearTheFloor; ++check) probe(applied);
    }
    grounds.push_back(sets_.bad_end());
    for (const ChangeSet& applied : grounds) {
      const bool passed = find_probe(applied, SetReading::kPasses) != nullptr;
      const bool failed = find_probe(applied, SetReading::kFails) != nullptr;
      if (passed && failed && criteria_.near_the_floor()) return kStraddles;
      const NarrowingProbe* unsure = find_probe(applied, SetReading::kInDoubt);
      if (unsure != nullptr && !passed && !failed)
        return "The gate cannot decide a smaller set: " + unsure->reason;
    }
    if (options_.sound_commit.empty() || found == sets_.bad_end()) return "";
    const Run before = sets_.next_run(found, criteria_, options_.sound_commit);
    if (criteria_.reading_of(before) == SetReading::kFails)
      return fmt::format(
          "The smallest set fails alike at the good commit {:.10} too, so it shows another fault",
          options_.sound_commit);
    result_.notes.push_back(fmt::format("at the good commit {:.10}, the minimal recipe gives: {}",
                                        options_.sound_commit, before.reason));
    return "";
  }

  void conclude(const NarrowStep& step) {
    const NarrowingProbe good =
        find_probe(sets_.good_end()) ? *find_probe(sets_.good_end()) : NarrowingProbe();
    const bool needs_nothing = step.verdict == SearchVerdict::kGoodEndFails && !options_.good;
    if (step.intermittent && !straddles(step))
      result_.notes.emplace_back("the fault comes and goes, so each pass took several launches");
    if (straddles(step)) {
      result_.reason = kStraddles;
    } else if (step.verdict == SearchVerdict::kCulprit || needs_nothing) {
      const ChangeSet found = needs_nothing ? ChangeSet() : step.changes;
      result_.reason = doubt_about(found);
      if (result_.reason.empty()) {
        report_finding(found);
      } else {
        result_.so_far = described(found);
      }
    } else if (step.verdict == SearchVerdict::kNotReproduced) {
      result_.verdict = SearchVerdict::kNotReproduced;
      result_.reason =
          "The failing recipe passes: " + find_probe(sets_.bad_end(), SetReading::kPasses)->reason;
    } else if (step.verdict == SearchVerdict::kGoodEndFails) {
      result_.verdict = SearchVerdict::kGoodEndFails;
      result_.reason = "The good recipe does not pass: " + good.reason;
    } else {
      result_.reason = "The failing recipe gives no steady verdict: " + find_probe(sets_.bad_end())->reason;
    }
  }

  void report_finding(const ChangeSet& found) {
    Strings phrases;
    for (const size_t index : found) {
      const NarrowingProbe* without = find_probe(all_but(found, index));
      const bool shown = options_.fix || find_probe(all_but(found, index), SetReading::kPasses) != nullptr;
      (shown || options_.good ? result_.changes : result_.kept).push_back(result_.differences[index]);
      if (shown || options_.good) phrases.push_back(sets_.changes().phrases[index]);
      if (!shown && without != nullptr)
        result_.notes.push_back(fmt::format("{} is not shown to matter; without it: {}",
                                            result_.differences[index], without->reason));
    }
    result_.verdict = SearchVerdict::kCulprit;
    result_.reason = options_.fix       ? "The smallest fix is " + join(phrases, " and ")
                     : options_.good    ? "The smallest change that fails is " + join(phrases, " and ")
                     : !phrases.empty() ? "The fault shows only with " + join(phrases, " and ")
                                        : "The fault shows even on the simplest stack" +
                                              std::string(found.empty() ? "" : " that runs");
    result_.run = find_probe(found, options_.fix ? SetReading::kPasses : SetReading::kFails)->run;
    result_.repro = store_.command({"repro", *result_.run});
    const std::string text = editor_.file_text(sets_.cell_of(found));
    const fs::path file = options_.recipe_file.empty()
                              ? store_.folder("narrowed") / (sha256(text).substr(0, 12) + ".yaml")
                              : fs::absolute(options_.recipe_file);
    write_file(file, text);
    result_.recipe = file;
  }

  const NarrowOptions& options_;
  const RecipeEditor& editor_;
  const Store& store_;
  Session session_;
  SetRunner sets_;
  NarrowCriteria criteria_;
  Narrowing result_;
};

}  // namespace

Narrowing run_narrow(const NarrowOptions& options, const RecipeEditor& editor, Launcher& launcher,
                     const Store& store) {
  return Narrower(options, editor, launcher, store).run();
}

}  // namespace evalbisect
