#include "history/verdict/finding.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "history/verdict/other_causes.h"

namespace evalbisect {
namespace {

// Too unlikely to be called flakiness, and not unlikely enough to be called a step.
bool leans(const std::optional<RateStep>& step) {
  return step && step->chance <= 0.02 &&
         std::abs(step->after.failure_rate() - step->before.failure_rate()) >= 0.25;
}

class SeriesExaminer {
 public:
  SeriesExaminer(const TextTable& texts, std::string_view bad) : texts_(texts), bad_(bad) {}

  SeriesFinding examine(MarkedResults marks) {
    note_own_faults(remove_own_faults(marks));
    Timeline timeline(std::move(marks));
    if (auto cause = find_other_cause(timeline, texts_)) {
      Timeline rest(cause->outside);
      if (rest.steps.empty()) return blame(*cause, timeline);
      found_.notes.push_back(fmt::format("Set aside {}, where {}.", cause->names, share(cause->inside)));
      timeline = std::move(rest);
    }
    for (const RateStep& step : timeline.steps) add_step(timeline, step);
    if (!timeline.steps.empty()) conclude_from_step(timeline, timeline.steps.back());
    if (found_.verdict != HistoryVerdict::kRegressed && !found_.needs_crossed_runs) look_at_end(timeline);
    return std::move(found_);
  }

 private:
  std::string share(std::span<const Mark> marks) const {
    return fmt::format("{} of {} {}", count_marks(marks).failed, count_of(marks.size(), "job"), bad_);
  }

  std::string pull_request_name(TextId id) const {
    const std::string_view name = texts_[id];
    return parse_int(name) ? fmt::format("pull request #{}", name)
                           : fmt::format("the branch at {}", name.substr(0, 10));
  }

  void conclude(HistoryVerdict verdict, std::string reason) {
    found_.verdict = verdict;
    found_.reason = std::move(reason);
  }

  void note_own_faults(const std::vector<OwnFault>& faults) {
    for (const OwnFault& fault : std::span(faults).first(std::min<size_t>(faults.size(), 5))) {
      found_.notes.push_back(
          fmt::format("Set aside as its own fault: {} {} in {} while others around it did not.",
                      pull_request_name(fault.pull_request), bad_, count_of(fault.failures, "job")));
    }
    if (faults.size() > 5)
      found_.notes.push_back(fmt::format("{} more were set aside likewise.", faults.size() - 5));
  }

  SeriesFinding blame(OtherCause& cause, const Timeline& timeline) {
    conclude(
        cause.is_image ? HistoryVerdict::kImageBound : HistoryVerdict::kRunnerBound,
        fmt::format("{} on {}, and {} elsewhere", share(cause.inside), cause.names, share(cause.outside)));
    found_.chance = cause.chance;
    if (!Timeline(cause.inside).steps.empty()) {
      found_.notes.push_back(
          fmt::format("Results on {} also change along the history, so a commit that matters only "
                      "there is not ruled out.",
                      cause.names));
    } else if (!timeline.steps.empty()) {
      found_.notes.emplace_back(
          "In order of base this looks like a step, but jobs on either side of it disagree.");
    }
    found_.good = std::move(cause.outside);
    found_.bad = std::move(cause.inside);
    return std::move(found_);
  }

  void add_step(const Timeline& timeline, const RateStep& step) {
    found_.steps.push_back({step.rises(), timeline.position(step.at - 1), timeline.position(step.at),
                            timeline.position(step.earliest - 1), timeline.position(step.latest),
                            step.chance});
  }

  // The pull request that every bad mark is from, or 0.
  static TextId only_witness(const MarkedResults& marks) {
    std::optional<TextId> only;
    for (const Mark& mark : marks) {
      if (mark.good) continue;
      if (only && *only != mark.result->pull_request) return 0;
      only = mark.result->pull_request;
    }
    return only.value_or(0);
  }

  void conclude_from_step(const Timeline& timeline, const RateStep& step) {
    const auto before = timeline.between(step.from, step.at);
    const auto after = timeline.between(step.at, step.to);
    const auto good = step.rises() ? before : after;
    const auto bad = step.rises() ? after : before;
    found_.good.assign(good.begin(), good.end());
    found_.bad.assign(bad.begin(), bad.end());
    found_.chance = step.chance;
    const CauseCheck runners = check_runners(good, bad, texts_);
    const CauseCheck images = check_images(good, bad, texts_);
    found_.runner_check = runners.text;
    found_.image_check = images.text;
    const std::string counts = fmt::format("{}, then {}", share(before), share(after));
    if (!step.rises()) {
      conclude(step.after.failure_rate() < 0.25 ? HistoryVerdict::kFixed : HistoryVerdict::kFlaky, counts);
    } else if (const TextId witness = only_witness(found_.bad)) {
      conclude(HistoryVerdict::kUnclear, fmt::format("{}, all from {}, which may be at fault itself", counts,
                                                     pull_request_name(witness)));
    } else if (step.after.failed < 2) {
      conclude(HistoryVerdict::kUnclear, counts + "; one job is too little to go on");
    } else if (images.confounded || runners.confounded) {
      found_.needs_crossed_runs = true;
      conclude(HistoryVerdict::kUnclear,
               fmt::format("{0}; the {1} changed too, and the evidence cannot separate commit from {1}",
                           counts, images.confounded ? "image" : "runner"));
    } else {
      conclude(HistoryVerdict::kRegressed, counts);
      note_recent_passes(timeline, step);
    }
  }

  void note_recent_passes(const Timeline& timeline, const RateStep& step) {
    const auto fall = likeliest_step(timeline.counts, step.at, step.to, false);
    if (!fall || fall->after.failed > 0 || (!fall->clean() && fall->chance > 0.05)) return;
    found_.notes.push_back(
        fmt::format("It looks well again in the newest {}, which is too few to call it fixed.",
                    count_of(fall->after.passed, "job")));
  }

  // Judges what follows the last step, or a whole history that has none.
  void look_at_end(const Timeline& timeline) {
    const size_t from = timeline.steps.empty() ? 0 : timeline.steps.back().at;
    const size_t to = timeline.counts.size();
    const auto rise = likeliest_step(timeline.counts, from, to, true);
    if (leans(rise) || (rise && rise->after.passed == 0 && (rise->clean() || rise->chance <= 0.05))) {
      add_step(timeline, *rise);
      conclude_from_step(timeline, *rise);
      if (found_.verdict != HistoryVerdict::kRegressed) return;
      conclude(HistoryVerdict::kUnclear, found_.reason + "; too few results to tell a break from flakiness");
    } else if (timeline.steps.empty()) {
      conclude_without_step(timeline);
    }
  }

  void conclude_without_step(const Timeline& timeline) {
    const PassCounts all = count_marks(timeline.marks);
    const std::string counts =
        fmt::format("{}, on {}", share(timeline.marks), count_of(timeline.counts.size(), "base"));
    const auto fall = likeliest_step(timeline.counts, 0, timeline.counts.size(), false);
    if (all.failed == 0) {
      conclude(HistoryVerdict::kHealthy, counts);
    } else if (const TextId witness = all.passed == 0 ? only_witness(timeline.marks) : 0) {
      conclude(HistoryVerdict::kUnclear, fmt::format("{}, all from {}", counts, pull_request_name(witness)));
    } else if (leans(fall) || (fall && fall->clean() && all.failed >= 2)) {
      conclude(HistoryVerdict::kUnclear,
               counts + ", mostly the older ones; too few results to call it fixed");
    } else if (all.failure_rate() >= 0.9) {
      conclude(HistoryVerdict::kAlwaysFailing, counts + ", with no good stretch to start a search from");
    } else {
      conclude(HistoryVerdict::kFlaky, counts + ", in no order of base, runner or image");
      if (all.failed == 1)
        found_.notes.emplace_back("A single failure may also be a pull request's own fault.");
    }
  }

  const TextTable& texts_;
  std::string_view bad_;
  SeriesFinding found_;
};

}  // namespace

SeriesFinding examine_marks(MarkedResults marks, const TextTable& texts, std::string_view bad) {
  return SeriesExaminer(texts, bad).examine(std::move(marks));
}

}  // namespace evalbisect
