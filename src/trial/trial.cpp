#include "trial/trial.h"

#include <fmt/format.h>

#include <future>

#include "base/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "runner/lease.h"
#include "trial/counters.h"
#include "trial/provenance.h"
#include "trial/readiness.h"
#include "trial/verdict.h"

namespace evalbisect {
namespace {

// Carries one launch through its evaluations. Members are destroyed last to first, so the servers stop before
// their checkout are released.
class Launch {
 public:
  Launch(const Trial& trial, const Store& store)
      : trial_(trial),
        store_(store),
        first_(trial.evaluations.at(0).cell),
        target_(resolve_target(first_.recipe, trial.target)) {
    check_launchable(first_, trial.target);
    for (const Evaluation& evaluation : trial.evaluations) exams_.emplace_back(evaluation.cell.eval);
    shared_.launch = random_hex(12);
    shared_.origin = trial.origin;
    shared_.search = trial.search;
    shared_.candidate = target_.candidate;
    record_base(shared_, target_);
  }

  std::vector<Run> run() {
    open_run();
    const std::optional<Fault> failed_start = attempt([&] { start(); });
    if (deployment_) catch_fault([&] { record_surroundings(); });
    if (failed_start && !trial_.before_teardown) tear_down();
    for (;;) {
      copy_launch_facts();
      const auto fault = failed_start ? failed_start : attempt([&] { sit(); });
      if (fault) apply_fault(run_, *fault);
      const bool stack_sound = failed_start || (!fault && run_.outcome != Outcome::kNoTransfer);
      const bool more = runs_.size() + 1 < exams_.size() && stack_sound && interrupt_signal() == 0 &&
                        (!trial_.may_continue || trial_.may_continue());
      if (!more) break;
      next_run();
    }
    if (stack_ && trial_.before_teardown && interrupt_signal() == 0) {
      writer_->save(run_);
      trial_.before_teardown(*stack_, run_);
    }
    tear_down();
    close_run(*writer_, std::move(run_));
    return std::move(runs_);
  }

 private:
  void tell(const std::string& line) const {
    if (!trial_.quiet) say(line);
  }

  // A server that fails as its node is lost, or its job is preempted, is not at fault.
  std::optional<Fault> attempt(const std::function<void()>& work) {
    std::optional<Fault> fault = catch_fault(work);
    if (!fault || !deployment_ || (!is_fault(fault->outcome) && fault->outcome != Outcome::kInfrastructure))
      return fault;
    const std::optional<Fault> cause = catch_fault([&] {
      const std::string trouble = deployment_->trouble();
      if (!trouble.empty() && trouble != fault->what()) throw std::runtime_error(trouble);
    });
    return cause ? cause : fault;
  }

  void tear_down() {
    stack_.reset();
    deployment_.reset();
  }

  void open_run(size_t index = 0) {
    const Cell& cell = trial_.evaluations[index].cell;
    run_ = shared_;
    describe_recipe(run_, cell, exams_[index]);
    run_.inputs = record_inputs(cell, target_);
    if (hardware_.empty() && !runner_settings(cell.recipe).remote()) hardware_ = hardware_kind(cell.recipe);
    if (!hardware_.empty()) run_.series = series_of(cell, exams_[index], hardware_);
    writer_ = std::make_unique<RunWriter>(store_.folder("runs"), run_);
    if (!target_.patch.empty())
      write_file(writer_->dir() / kPatchFile, redact(redact_content(read_file(target_.patch))));
    if (trial_.on_started) trial_.on_started(run_);
  }

  void next_run() {
    const std::unique_ptr<RunWriter> writer = std::move(writer_);
    Run done = std::move(run_);
    open_run(runs_.size() + 1);
    if (stack_) {
      stack_->move_logs(writer_->logs_dir());
    } else {
      fs::copy(writer->logs_dir(), writer_->logs_dir());
    }
    close_run(*writer, std::move(done));
  }

  void close_run(RunWriter& writer, Run run) {
    apply_expectation(run, trial_.evaluations[runs_.size()].cell.expect);
    writer.finish(run);
    runs_.push_back(std::move(run));
    if (trial_.on_finished) trial_.on_finished(runs_.back());
  }

  void copy_launch_facts() {
    record_base(shared_, target_, image_revision_);
    const Cell& cell = trial_.evaluations[runs_.size()].cell;
    if (!hardware_.empty()) run_.series = series_of(cell, exams_[runs_.size()], hardware_);
    if (cell.recipe.tree["image"] && runner_settings(cell.recipe).container == "none")
      run_.notes.emplace_back("the recipe's image was not used, since runner.container is none");
    std::tie(run_.base, run_.base_from, run_.processes, run_.surroundings, run_.seconds) =
        std::tie(shared_.base, shared_.base_from, shared_.processes, shared_.surroundings, shared_.seconds);
    if (!run_.base) note_missing_base(run_);
  }

  void record_surroundings() {
    shared_.surroundings = deployment_->surroundings();
    image_revision_ = deployment_->image_revision();
    if (listing_.valid()) shared_.surroundings.packages = parse_packages(listing_.get());
    if (endpoint_) shared_.surroundings.engine_version = engine_version(*stack_);
  }

  void build(PlanContext& context) {
    const auto keep_log = [&](const fs::path& log) {
      if (!log.empty()) fs::copy_file(log, writer_->logs_dir() / "build.log");
    };
    try {
      checkout_ = prepare_checkout(store_.folder("workspace"), target_.repo, target_.commit,
                                   build_spec(first_.recipe, target_));
    } catch (const BuildFailed& failure) {
      keep_log(failure.log());
      throw Fault(Outcome::kBuildFailed, failure.what());
    }
    keep_log(checkout_->build_log);
    shared_.seconds["build"] = checkout_->build_seconds;
    context.subject.source = checkout_->dir;
    context.cache_dir = checkout_->jit_cache_dir;
  }

  // None of this counts as start-up time.
  void deploy() {
    const double start = now();
    deployment_.emplace(first_.recipe, target_);
    hardware_ = deployment_->hardware_kind();
    try {
      deployment_->prepare(writer_->logs_dir());
    } catch (const BuildFailed& no_image) {
      throw Fault(Outcome::kBuildFailed, no_image.what());
    }
    if (checkout_) deployment_->deliver(*checkout_);
    shared_.seconds["queue"] = now() - start;
  }

  void start() {
    if (const size_t killed = sweep_abandoned_leases())
      warn(
          fmt::format("ended {} that a killed launch left behind", count_of(killed, "process", "processes")));
    PlanContext context = preview_context(target_);
    const bool names_commit = contains(dump_json(run_.recipe), "${COMMIT");
    const std::string ready_made = target_.candidate + (names_commit ? target_.commit : "");
    if ((!target_.repo.empty() || !target_.candidate.empty()) && needs_checkout(first_.recipe)) {
      build(context);
    } else if (!ready_made.empty() && !first_.recipe.engine.cache_variables.empty()) {
      jit_cache_ = claim_jit_cache(store_.folder("workspace"), ready_made);
      context.cache_dir = jit_cache_->dir;
    }
    if (trial_.on_prepared) trial_.on_prepared(checkout_ ? &*checkout_ : nullptr);
    deploy();
    context.flushes = exams_.size() > 1;
    const Plan plan = deployment_->resolve(context, store_.root());
    shared_.processes = run_.processes = record_processes(plan);
    writer_->save(run_);

    tell(fmt::format("Starting {} for {}; logs are in {}", join(first_.recipe.roles(), ", "),
                     first_.recipe.label(), fs::proximate(writer_->logs_dir()).string()));
    const double start = now();
    raise_open_file_limit();
    stack_.emplace(plan, *deployment_, context, auth_headers(first_.eval), writer_->logs_dir());
    if (const Strings& list = first_.recipe.engine.packages; !list.empty())
      listing_ =
          std::async(std::launch::async, [this, list, plan] { return deployment_->output_of(list, plan); });
    endpoint_ = wait_until_serving(*stack_, first_);
    shared_.seconds["startup"] = now() - start;
    tell("Ready after " + format_duration(now() - start));
    if (trial_.on_serving) trial_.on_serving();
  }

  // A warm pass right after a complete pass over the same prompts finds the caches as it wants them.
  bool is_already_warm(size_t index) const {
    return index > 0 && exams_[index].settings().warm && runs_.back().complete() &&
           runs_.back().protocol_key == run_.protocol_key && exams_[index - 1].rows() == exams_[index].rows();
  }

  void sit() {
    const size_t index = runs_.size();
    const Evaluation& evaluation = trial_.evaluations[index];
    const Cell& cell = evaluation.cell;
    Sitting sitting{exams_[index],         cell.gate,
                    evaluation.reference,  *endpoint_,
                    cell.stall_timeout,    evaluation.stop_when,
                    is_already_warm(index)};
    if (!cell.eval.model.empty()) sitting.endpoint.model = cell.eval.model;
    if (index > 0 && !sitting.already_warm) flush_caches(*stack_, run_);
    if (run_.tally.planned > 0) {
      tell(fmt::format("Asking {}, {} at a time{}", count_of(run_.tally.planned, "question"),
                       cell.eval.concurrency, exams_.size() > 1 ? ", for " + run_.cell : ""));
    }
    const CounterSnapshot before = snapshot_counters(*stack_);
    evaluate(sitting, *stack_, *writer_, run_);
    if (run_.outcome == Outcome::kRequestErrors || run_.outcome == Outcome::kHung) {
      throw stack_->explain(run_.outcome, run_.reason, role_named_in(run_.reason));
    }
    apply_counters(run_, cell, *stack_, before);
    stack_->check();
  }

  const Trial& trial_;
  const Store& store_;
  const Cell& first_;
  Target target_;
  std::vector<Exam> exams_;
  Run shared_;  // What all the runs of this launch have in common.
  std::vector<Run> runs_;
  Run run_;
  std::unique_ptr<RunWriter> writer_;
  std::optional<Checkout> checkout_;
  std::optional<JitCache> jit_cache_;
  std::string hardware_, image_revision_;
  std::optional<Deployment> deployment_;
  std::future<std::string>
      listing_;  // Of the engine's packages. It is slow, so it runs while the servers start.
  std::optional<Stack> stack_;
  std::optional<Endpoint> endpoint_;
};

}  // namespace

void check_launchable(const Cell& cell, const Target& target) {
  const Target resolved = resolve_target(cell.recipe, target);
  if (!resolved.patch.empty() && !needs_checkout(cell.recipe))
    throw InputError("--patch needs a recipe that runs from ${SOURCE}; this one would launch unpatched");
  build_spec(cell.recipe, resolved);
  const Plan plan = resolve_plan(cell.recipe, preview_context(resolved));
  if (!plan.obstacles.empty()) throw InputError(plan.obstacles[0]);
  for (const std::string& warning : plan.warnings) warn(warning);
  const RunnerSettings settings = runner_settings(cell.recipe);
  expect_launch(settings, size_for(settings, demands_of(cell.recipe, plan)));
}

std::vector<Run> run_trial(const Trial& trial, const Store& store) { return Launch(trial, store).run(); }

}  // namespace evalbisect
