#include "trial/verdict.h"

#include <fmt/format.h>

#include "base/interrupt.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "stats/judge.h"
#include "trial/provenance.h"

namespace evalbisect {
namespace {

// Empty on success. Requests that an early stop abandoned may keep a server busy for a moment.
std::string flush_role(Stack& stack, const PlannedProcess& process) {
  HttpRequest request = stack.request(process, stack.engine().flush, 60);
  request.body = "{}";
  for (int attempt = 1;; ++attempt) {
    const HttpResponse response = fetch(request);
    if (response.ok() && json_at(try_parse_json(response.body).value_or(Json()), "success") != false)
      return "";
    stack.check();
    if (attempt == 10 || response.status == 404) return response.describe();
    pause_for(0.5);
  }
}

std::string what_passed(const Run& run) { return run.command ? run.reason : describe_score(run.tally); }

void apply_transfer(Run& run, const TransferCheck& check) {
  using State = TransferCheck::State;
  run.transfer = check.state == State::kVerified ? "verified" : "not_verified";
  if (check.state == State::kUnknown)
    run.notes.push_back("the KV transfer was not verified: " + check.detail);
  if (check.state != State::kMissing) return;
  if (is_fault(run.outcome)) {
    run.notes.push_back(check.detail);
    return;
  }
  run.outcome = Outcome::kNoTransfer;
  run.blame(check.at_fault);
  run.reason = fmt::format("{}, but {}", what_passed(run), check.detail);
}

// A pass says that every worker was tested.
void apply_workers(Run& run, const WorkerCheck& check, bool had_enough_requests) {
  if (run.outcome != Outcome::kPass || (check.idle.empty() && check.unknown.empty())) return;
  run.outcome = Outcome::kInconclusive;
  run.reason = what_passed(run) + ", but ";
  if (check.idle.empty()) {
    run.reason += fmt::format(
        "nothing shows that {} served: the router names no workers, and none of the profile's "
        "progress_counters was reported",
        join(check.unknown, " and "));
    return;
  }
  run.reason += join(check.idle, " and ") + " served no request" +
                (run.tally.retries > 0 ? fmt::format(", and {} had to be sent again", run.tally.retries)
                 : had_enough_requests ? ""
                                       : "; ask more questions");
  if (!had_enough_requests) return;
  run.outcome = Outcome::kNoTransfer;
  run.blame(check.idle[0]);
}

void apply_accept_length(Run& run, double least) {
  if (is_fault(run.outcome) || run.stopped_early || run.accept_length >= least) return;
  run.outcome = Outcome::kAccuracyRegression;
  run.reason =
      what_passed(run) + ", but " +
      (run.accept_length
           ? fmt::format("the speculative accept length of {:.2f} is below {}", *run.accept_length, least)
           : fmt::format("the server reports no speculative accept length, and the gate wants {}", least));
}

}  // namespace

void note_missing_base(Run& run) {
  if (!run.candidate.empty()) return;
  run.notes.emplace_back("the base commit is unknown, so `group` cannot place this run; pass --commit");
  warn(run.notes.back());
}

void flush_caches(Stack& stack, Run& run) {
  const Engine& engine = stack.engine();
  const bool has_router = !stack.plan().front().is_server();
  const std::string start = "the caches were not flushed after this launch's previous evaluation: ";
  if (engine.flush.empty() || (engine.flush_at_router && !has_router)) {
    run.notes.push_back(start + "the engine's profile names no endpoint for it");
    return;
  }
  for (const PlannedProcess& process : stack.plan().processes) {
    if (engine.flush_at_router ? process.kind != Service::Kind::kRouter : !process.is_worker()) continue;
    const std::string error = flush_role(stack, process);
    if (!error.empty()) run.notes.push_back(fmt::format("{}{} answered {}", start, process.name, error));
  }
}

void apply_counters(Run& run, const Experiment& experiment, const Stack& stack,
                    const CounterSnapshot& before) {
  // Nobody knows how many requests a test command made, but one more followed them.
  const int replies = (run.command ? 1 : run.tally.answered) + run.fingerprint_replies;
  if (replies == 0) return;
  const CounterSnapshot after = snapshot_counters(stack);
  if (experiment.disaggregated())
    apply_transfer(run, check_transfer(stack.engine(), stack.plan(), before, after, replies));
  if (stack.plan().has_several_workers()) {
    const auto named = run.by_worker | std::views::keys;
    apply_workers(run,
                  check_workers(stack.engine(), stack.plan(), before, after, {named.begin(), named.end()}),
                  replies >= kRequestsForEachWorker * std::ranges::distance(stack.plan().workers()));
  }
  run.accept_length = read_accept_length(stack, before, after);
  if (experiment.gate.min_accept_length) {
    run.gated = true;
    apply_accept_length(run, *experiment.gate.min_accept_length);
  }
}

void apply_fault(Run& run, const Fault& fault) {
  run.outcome = fault.outcome;
  run.reason = one_line(fault.diagnosis ? fault.what() : redact_message(fault.what()), 1000);
  if (run.by_command() && fault.outcome == Outcome::kInterrupted) run.reason = "interrupted";
  run.blame(fault.role);
  run.diagnosis = fault.diagnosis;
  if (fault.outcome != Outcome::kInterrupted || interrupt_signal() != 0 || !Deadline::passed()) return;
  run.outcome = Outcome::kInconclusive;
  run.stopped_early = run.out_of_time = true;
  run.reason = run.by_command() ? "the time budget was spent before the test command ended"
                                : fmt::format("the time budget was spent after {} of {} questions",
                                              run.tally.answered, run.tally.planned);
}

void apply_expectation(Run& run, const std::optional<Expectation>& expect) {
  if (!expect) return;
  run.as_expected = run.ended_as(expect->outcome, expect->message);
  if (run.as_expected) return;
  const std::string wanted =
      name_of(expect->outcome) + (expect->message.empty() ? "" : " with '" + expect->message + "'");
  run.reason = fmt::format("the recipe expects {}, but: {}", wanted, run.reason);
}

}  // namespace evalbisect
