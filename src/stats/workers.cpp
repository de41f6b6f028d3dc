#include "stats/workers.h"

#include <fmt/format.h>

#include <boost/math/distributions/hypergeometric.hpp>

namespace evalbisect {
namespace {

constexpr double kWorkerAlpha = 1e-4;  // For all of a launch's workers together.

// Fisher's exact test: the chance of so few right answers, if it made no difference who answered.
double chance_of(const WorkerScore& own, const WorkerScore& role) {
  return cdf(boost::math::hypergeometric(role.correct, own.answered, role.answered), own.correct);
}

// Retries land on the sound workers, so one that mostly fails shows only in how little it answered.
void doubt_starved_workers(Run& run, const std::map<std::string, WorkerScore>& role, int answered) {
  if (run.outcome != Outcome::kPass || run.tally.retries * 10 < answered) return;
  const auto least =
      std::ranges::min_element(role, {}, [](const auto& worker) { return worker.second.answered; });
  if (least == role.end() || least->second.answered * std::ssize(role) * 2 >= answered) return;
  run.outcome = Outcome::kInconclusive;
  run.reason =
      fmt::format("{} gave only {} of {} answers, and {} requests had to be sent again: it may be failing",
                  least->first, least->second.answered, answered, run.tally.retries);
}

}  // namespace

void judge_workers(Run& run, std::span<const Answer> answers) {
  std::array<std::map<std::string, WorkerScore>, 2> roles;  // Prefill and decode.
  WorkerScore all;
  const auto count = [](WorkerScore& score, const Answer& answer) {
    ++score.answered;
    score.correct += answer.correct ? 1 : 0;
  };
  for (const Answer& answer : answers) {
    if (answer.reply.workers.size() != roles.size()) continue;
    count(all, answer);
    for (size_t role = 0; role < roles.size(); ++role)
      count(roles.at(role)[answer.reply.workers[role]], answer);
  }
  const bool planned =
      std::ranges::any_of(run.processes, [](const ProcessRecord& process) { return process.worker > 0; });
  if (!planned && roles[0].size() < 2 && roles[1].size() < 2) return;
  for (const auto& role : roles) {
    run.by_worker.insert(role.begin(), role.end());
    doubt_starved_workers(run, role, all.answered);
  }
  Strings weak;
  Strings told;
  for (const auto& [name, own] : run.by_worker) {
    if (own.answered == all.answered ||
        chance_of(own, all) * static_cast<double>(run.by_worker.size()) > kWorkerAlpha)
      continue;
    weak.push_back(name);
    told.push_back(fmt::format("{} got {} of {} right, against {} of {} without it", name, own.correct,
                               own.answered, all.correct - own.correct, all.answered - own.answered));
  }
  if (weak.empty()) return;
  run.reason = (is_fault(run.outcome) ? run.reason + "; " : "") + join(told, "; ");
  run.outcome = Outcome::kAccuracyRegression;
  run.gate.launch_again = false;
  if (weak.size() == 1) run.blame(weak[0]);
}

}  // namespace evalbisect
