#include "workflow/quarantine.h"

#include <algorithm>
#include <ranges>

#include "stats/paired.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "workflow/symptom.h"

namespace evalbisect {
namespace {

bool fits_entry(const Quarantine& entry, const Run& run) {
  return run.ended_as(entry.outcome, entry.message);
}

// A reason or a filter may be reworded without accepting anything new.
bool is_under(const Quarantine& given, const Run& run) {
  if (!run.quarantine) return false;
  Quarantine entry = given;
  std::tie(entry.cell, entry.reason) = std::tie(run.quarantine->cell, run.quarantine->reason);
  return entry == *run.quarantine;
}

// Question by question, which sees a far smaller loss than the two scores do.
bool loses_answers(const Run& run, const Run& known) {
  constexpr double kBeyondNoise = 0.001;
  std::map<std::string, size_t> places;  // A test command's items are known by name.
  const auto summary = [&](const Run& of) {
    const auto answers = unless_damaged("the answers of run " + of.id, [&] { return load_answers(of); });
    Marks marks;
    for (const Answer& answer : answers.value_or(std::vector<Answer>())) {
      const std::string name = answer.id.empty() ? std::to_string(answer.row) : answer.id;
      const size_t place = places.emplace(name, places.size()).first->second;
      marks.resize(places.size());
      marks[place] = answer.correct;
    }
    return summarise_runs({&marks, 1});
  };
  const BaselineSummary before = summary(known);
  return paired_test(before, summary(run), kDefaultTau).p <= kBeyondNoise;
}

// same_symptom() allows for other layouts. On one cell, a further loss beyond noise is a new fault.
bool scores_clearly_less(const Run& run, const Run& known) {
  if (run.outcome != Outcome::kAccuracyRegression) return false;
  return share_interval(run.tally.correct, run.tally.answered).second <
             share_interval(known.tally.correct, known.tally.answered).first ||
         loses_answers(run, known);
}

// The cell was passing, so a failure now is a new one. One pass shows that if it has never failed so. A fault
// that keeps coming back must stay away for longest.
bool has_lapsed(const QuarantineRecord& entry, std::span<const Run> earlier) {
  constexpr size_t kPassesAfterASteadyFault = 3, kBoutsOfAFlakyFault = 3;
  size_t passes = 0;
  size_t bouts = entry.known_run.empty() ? 0 : 1;  // Even if that run has been pruned.
  bool has_failed = false;
  for (const Run& run : earlier) {
    if (is_under(entry, run) && run.quarantine->state == QuarantineState::kLapsed) return true;
    passes += run.outcome == Outcome::kPass ? 1 : 0;
    if (!fits_entry(entry, run)) continue;
    bouts = !has_failed || passes >= kRecentNights ? 1 : bouts + (passes > 0 ? 1 : 0);
    has_failed = true;
    passes = 0;
  }
  return passes >= (bouts == 0 ? 1 : bouts < kBoutsOfAFlakyFault ? kPassesAfterASteadyFault : kRecentNights);
}

// Sets the record's known failure. Gives that run or, once it is pruned, the oldest that was found to be like
// it.
const Run* find_known_failure(QuarantineRecord& record, std::span<const Run> earlier) {
  const Quarantine& entry = record;
  const auto has_entry = [&](const Run& run) { return is_under(entry, run); };
  const auto first = std::ranges::find_if(earlier, has_entry);
  const bool was_compared = first != earlier.end() && !first->quarantine->known_run.empty();
  const Run* known = nullptr;
  for (auto run = earlier.begin(); run != first; ++run) {
    if (was_compared ? run->id == first->quarantine->known_run : fits_entry(entry, *run)) known = &*run;
  }
  for (auto run = first; known == nullptr && run != earlier.end(); ++run) {
    if (has_entry(*run) && run->quarantined()) known = &*run;
  }
  if (known != nullptr) {
    std::tie(record.known_run, record.known_symptom) = std::tie(known->id, known->reason);
  } else if (was_compared) {
    std::tie(record.known_run, record.known_symptom) =
        std::tie(first->quarantine->known_run, first->quarantine->known_symptom);
  }
  return known;
}

QuarantineRecord judge_entry(const Quarantine& entry, const Run& run, std::span<const Run> earlier) {
  QuarantineRecord record{entry};
  const Run* known = find_known_failure(record, earlier);
  // The known failure may have stopped early, and the first that ran to its end then has the sharper score.
  const auto measured = std::ranges::find_if(earlier, [&](const Run& other) {
    return is_under(entry, other) && other.quarantined() && other.complete();
  });
  bool is_alike = known != nullptr ? accounts_for(*known, run) && !scores_clearly_less(run, *known)
                                   : record.known_run.empty();
  if (is_alike && measured != earlier.end() && scores_clearly_less(run, *measured)) {
    is_alike = false;
    std::tie(record.known_run, record.known_symptom) = std::tie(measured->id, measured->reason);
  }
  // An expired entry comes last, since the others must not be accepted unseen by a new date.
  record.state = run.outcome == Outcome::kPass             ? QuarantineState::kPassed
                 : has_lapsed(record, earlier)             ? QuarantineState::kLapsed
                 : !fits_entry(entry, run) || !is_alike    ? QuarantineState::kChanged
                 : run.started.substr(0, 10) > entry.until ? QuarantineState::kExpired
                                                           : QuarantineState::kHeld;
  return record;
}

}  // namespace

std::optional<QuarantineRecord> apply_quarantine(std::span<const Quarantine> entries, const Run& run,
                                                 std::span<const Run> earlier) {
  if (run.expected || run.exit_code() == kExitNoVerdict) return std::nullopt;
  const auto rank = [&](const QuarantineRecord& record) {
    return std::pair(record.state == QuarantineState::kHeld, fits_entry(record, run));
  };
  std::optional<QuarantineRecord> best;
  for (const Quarantine& entry : entries) {
    QuarantineRecord record = judge_entry(entry, run, earlier);
    if (!best || rank(record) > rank(*best)) best = std::move(record);
  }
  return best;
}

}  // namespace evalbisect
