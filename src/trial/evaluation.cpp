#include "trial/evaluation.h"

#include <fmt/format.h>

#include <random>

#include "base/clock.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "base/web.h"
#include "check/fingerprint/fingerprint.h"
#include "check/questions/exam.h"
#include "check/questions/python_random.h"
#include "check/scoring/grader.h"
#include "stats/send_order.h"
#include "stats/workers.h"
#include "store/records.h"
#include "trial/provenance.h"
#include "trial/test_command.h"

namespace evalbisect {
namespace {

// Past the allowance the outcome is settled, but a few more questions show whether the failures are rare.
constexpr int kMostFailuresInARow = 8;
constexpr int kMostFailuresPastAllowance = 32;

double to_milliseconds(double seconds) { return std::round(seconds * 1000) / 1000; }

// However an evaluation ends, its run says how long it took.
struct EvaluationClock {
  Run& run;
  double start = now();

  ~EvaluationClock() { run.seconds["eval"] = to_milliseconds(now() - start); }
};

void take_fingerprint(const Evaluation& evaluation, const Subject& subject, RunWriter& writer, Run& run) {
  const double start = now();
  FingerprintTaker taker(evaluation.experiment.questions, subject.endpoint,
                         evaluation.experiment.stall_timeout, subject.servers);
  if (auto fingerprint = taker.take()) {
    record_drift(*fingerprint, evaluation.reference, run);
    run.seconds["fingerprint"] = now() - start;
    if (run.fingerprint && run.fingerprint->drifted)
      warn(run.cell + ": " + drift_as_reason(*run.fingerprint));
    taker.repeat(*fingerprint);
    write_object(writer.dir() / "fingerprint.json", *fingerprint);
    run.fingerprinted = true;
  } else {
    run.notes.push_back("there is no fingerprint, because the server gives no log-probabilities" +
                        (taker.last_error().empty() ? "" : " (" + taker.last_error() + ")"));
  }
  run.fingerprint_replies = taker.replies();
}

class Examiner {
 public:
  Examiner(const Evaluation& evaluation, const Endpoint& endpoint, ServerWatch& servers, RunWriter& writer,
           Run& run)
      : evaluation_(evaluation),
        experiment_(evaluation.experiment),
        settings_(experiment_.questions),
        endpoint_(endpoint),
        exam_(settings_),
        servers_(servers),
        writer_(writer),
        run_(run),
        order_(exam_.rows()),
        grader_(exam_, experiment_.gate.metric),
        judge_(experiment_.gate, evaluation.reference, exam_.rows()),
        send_order_(judge_, evaluation.stop_when, order_, settings_.concurrency) {
    if (run.order_seed) PythonRandom(*run.order_seed).shuffle(order_);
  }

  // However the evaluation ends, the run says how far it got.
  ~Examiner() { count_answers(run_.tally, answers_); }

  void conduct(bool already_warm) {
    if (settings_.dataset == "needle" && !order_.empty() && !fit_needles()) return;
    if (settings_.warm && !already_warm) warm_up();
    send_all([this](Delivery delivery) { return receive(std::move(delivery)); });
    note_missed_lengths();
    count_answers(run_.tally, answers_);
    if (failures_.empty() || (!too_many_failures() && !answers_.empty())) {
      run_.stopped_early = answers_.size() + failures_.size() < order_.size();
      run_.stragglers = send_order_.stragglers();
      judge_.conclude(run_, answers_);
      apply_drift(experiment_.gate, run_);
      judge_workers(run_, answers_);
      if (!failures_.empty()) run_.notes.push_back(describe_failures() + ", within the recipe's allowance");
    } else {
      run_.outcome = Outcome::kRequestErrors;
      run_.reason = fmt::format("not measured: {}; the replies had {}; the first failure: {}",
                                describe_failures(), describe_score(run_.tally), failures_[0].error);
    }
  }

 private:
  void send(size_t count, const std::function<int(size_t)>& row_at, std::function<bool(Delivery)> deliver) {
    const auto request = [&](size_t position) { return exam_.request(row_at(position), endpoint_); };
    send_requests({count, request, std::move(deliver), settings_.concurrency, settings_.retries,
                   experiment_.stall_timeout, token_budget(settings_)},
                  servers_);
  }

  void send_all(std::function<bool(Delivery)> deliver) {
    send(order_.size(), [this](size_t position) { return order_[position]; }, std::move(deliver));
  }

  // Learns how the server counts tokens from two prompts, the shortest and the longest. False if it refuses
  // one.
  bool fit_needles() {
    const auto tokens = [this](int row) { return exam_.wanted_tokens(row); };
    const auto [shortest, longest] = std::ranges::minmax(exam_.rows(), {}, tokens);
    for (const int row : {shortest, longest}) {
      std::variant<Reply, RequestError> result;
      send(
          1, [&](size_t) { return row; },
          [&](Delivery delivery) { return result = std::move(delivery.result), true; });
      const auto* reply = std::get_if<Reply>(&result);
      if (reply != nullptr && reply->prompt_tokens) exam_.calibrate(row, *reply->prompt_tokens);
      static const Pattern too_long("(?i)context|too long|length");
      const auto* error = std::get_if<RequestError>(&result);
      if (error == nullptr || error->retryable || !too_long.found_in(error->message)) continue;
      run_.leave_untested(fmt::format(
          "the server refuses a prompt of {} tokens; set eval.lengths to what its context holds: {}",
          tokens(row), error->message));
      return false;
    }
    return true;
  }

  void note_missed_lengths() {
    const auto missed = std::ranges::count_if(answers_, [&](const Answer& answer) {
      return answer.length > 0 && answer.reply.prompt_tokens != exam_.wanted_tokens(answer.row);
    });
    if (missed == 0) return;
    run_.notes.push_back(
        fmt::format("by the server's count, {} of {} prompts missed their length, so a fault at an exact "
                    "boundary may go unseen",
                    missed, answers_.size()));
  }

  // Only fills the caches. If requests fail here, the scored pass will say so.
  void warm_up() {
    size_t done = 0;
    int in_a_row = 0;
    send_all([&](const Delivery& delivery) {
      show_status(fmt::format("Warming the caches: {} of {}", ++done, order_.size()));
      in_a_row = std::holds_alternative<Reply>(delivery.result) ? 0 : in_a_row + 1;
      return in_a_row < kMostFailuresInARow;
    });
  }

  bool too_many_failures() const { return run_.tally.failed_requests > settings_.allow_failures; }

  // The first wave must not have lost a tenth against the baseline's answers to the same questions.
  bool fingerprint_is_enough() const {
    constexpr int kLeastWave = 32;
    const Reference& reference = evaluation_.reference;
    if (!reference.stop_if_same_fingerprint || !reference.baseline || !run_.fingerprint ||
        !run_.fingerprint->is_same() || std::ssize(answers_) != std::max(settings_.concurrency, kLeastWave))
      return false;
    return std::ranges::all_of(reference.baseline->runs, [&](const BaselineRun& before) {
      const auto right = std::ranges::count_if(answers_, [&](const Answer& answer) {
        return std::cmp_less(answer.row, before.marks.size()) && before.marks[answer.row] == '1';
      });
      return (right - run_.tally.correct) * 10 <= std::ssize(answers_);
    });
  }

  bool receive(Delivery delivery) {
    const int position = static_cast<int>(delivery.index);
    run_.tally.retries += delivery.attempts - 1;
    std::optional<bool> correct;
    if (const auto* error = std::get_if<RequestError>(&delivery.result)) {
      writer_.add(failures_.emplace_back(
          FailedRequest{order_[position], position, error->kind, error->message, delivery.attempts}));
      ++run_.tally.failed_requests;
      ++failures_in_a_row_;
    } else {
      failures_in_a_row_ = 0;
      add_answer(position, delivery);
      correct = answers_.back().correct;
    }
    report_progress();
    if (!too_many_failures()) return !send_order_.add(position, correct) && !fingerprint_is_enough();
    return failures_in_a_row_ < kMostFailuresInARow &&
           run_.tally.failed_requests < settings_.allow_failures + kMostFailuresPastAllowance;
  }

  void add_answer(int position, Delivery& delivery) {
    const Question& question = exam_.question(order_[position]);
    Answer answer{.row = order_[position],
                  .position = position,
                  .question = question.with_choices(),
                  .gold = question.gold,
                  .reply = std::get<Reply>(std::move(delivery.result)),
                  .sent = to_milliseconds(delivery.sent),
                  .received = to_milliseconds(delivery.received),
                  .in_flight = delivery.in_flight,
                  .attempts = delivery.attempts,
                  .length = question.length,
                  .depth = question.depth};
    for (std::string& worker : answer.reply.workers) worker = worker_at(run_.processes, worker);
    grader_.grade(answer);
    for (std::string* text : {&answer.reply.text, &answer.reply.reasoning, &answer.extracted})
      *text = redact_content(*text, answer.question + question.solution);
    writer_.add(answer);
    run_.tally.correct += answer.correct ? 1 : 0;
    answers_.push_back(std::move(answer));
  }

  void report_progress() const {
    const size_t done = answers_.size() + failures_.size();
    const double left =
        (now() - start_) * static_cast<double>(order_.size() - done) / static_cast<double>(done);
    const bool steady = std::cmp_greater(done, settings_.concurrency) && done < order_.size();
    show_status(fmt::format("Answered {} of {}, {} right{}{}", answers_.size(), order_.size(),
                            run_.tally.correct,
                            failures_.empty() ? "" : ", " + count_of(failures_.size(), "failed request"),
                            steady ? ", about " + format_duration(left) + " left" : ""));
  }

  std::string describe_failures() const {
    std::map<std::string, int> by_kind;
    for (const FailedRequest& failure : failures_) ++by_kind[failure.kind];
    Strings kinds;
    for (const auto& [kind, count] : by_kind)
      kinds.push_back(fmt::format("{} {}", count, replace_all(kind, "_", " ")));
    return fmt::format("{} of {} requests failed ({})", failures_.size(), failures_.size() + answers_.size(),
                       join(kinds, ", "));
  }

  const Evaluation& evaluation_;
  const Experiment& experiment_;
  const Questions& settings_;
  const Endpoint& endpoint_;
  Exam exam_;
  ServerWatch& servers_;
  RunWriter& writer_;
  Run& run_;
  std::vector<int> order_;  // Rows by send position.
  Grader grader_;
  Judge judge_;
  SendOrder send_order_;
  std::vector<Answer> answers_;
  std::vector<FailedRequest> failures_;
  int failures_in_a_row_ = 0;
  double start_ = now();
};

}  // namespace

Run new_run(const Experiment& experiment, const std::string& origin) {
  const Questions& questions = experiment.questions;
  Run run = describe_run_of(experiment);
  run.origin = origin;
  run.links = {.ci_job = ci_job_address(), .repo = clone_web_address(experiment.pins.repo)};
  if (questions.limit == 0 && questions.rows.empty())
    run.tally.planned = 0;  // A probe may ask less than its experiment.
  if (questions.shuffled && !questions.command)
    run.order_seed = questions.order_seed ? *questions.order_seed : std::random_device()() >> 1;
  if (questions.dataset == "smoke")
    run.notes.emplace_back("the questions are the built-in smoke set, not GSM8K");
  return run;
}

void evaluate(const Evaluation& evaluation, const Subject& subject, bool already_warm, RunWriter& writer,
              Run& run) {
  const Questions& questions = evaluation.experiment.questions;
  const EvaluationClock clock{run};
  run.url = subject.endpoint.url;
  if (evaluation.reference.baseline)
    write_object(writer.dir() / "baseline.json", *evaluation.reference.baseline);
  try {
    if (questions.fingerprint) take_fingerprint(evaluation, subject, writer, run);
    if (!questions.command)
      return Examiner(evaluation, subject.endpoint, subject.servers, writer, run).conduct(already_warm);
    if (questions.limit == 0) {
      const std::vector<int> no_rows;
      Judge(evaluation.experiment.gate, evaluation.reference, no_rows).conclude(run, {});
    } else {
      run_test_command(evaluation, subject.endpoint, subject.variables, subject.servers, writer, run);
    }
    if (run.outcome == Outcome::kPass || run.outcome == Outcome::kInconclusive)
      apply_drift(evaluation.experiment.gate, run);
  } catch (const Stalled& stalled) {
    run.outcome = Outcome::kHung;
    run.reason = run.command ? fmt::format("{} under the test command", stalled.what())
                             : fmt::format("{} after {} of {} answers", stalled.what(), run.tally.answered,
                                           run.tally.planned);
  }
}

}  // namespace evalbisect
