#include "trial/trial.h"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <future>

#include "base/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "base/web.h"
#include "model/hints.h"
#include "recipe/edit/editor.h"
#include "recipe/sources.h"
#include "runner/supervision/lease.h"
#include "trial/checkouts.h"
#include "trial/evaluation.h"
#include "trial/provenance.h"
#include "trial/stack/counters.h"
#include "trial/stack/readiness.h"
#include "trial/verdict.h"

namespace evalbisect {

// Carries one launch through its evaluations. Members are destroyed last to first, so the servers stop before
// their checkout is released.
class Launch {
 public:
  Launch(const LaunchOrder& order, LaunchProgress& progress, RealLauncher& launcher)
      : order_(order),
        progress_(progress),
        launcher_(launcher),
        store_(launcher.store_),
        experiment_(order.evaluations.at(0).experiment) {
    progress.phase = LaunchProgress::Phase::kBuilding;
    progress.answered = 0;
    record_base(shared_, experiment_.pins);
  }

  std::vector<Run> run() {
    open_run(0);
    const std::optional<Fault> failed_start = attempt([&] { start(); });
    if (deployment_) catch_fault([&] { record_surroundings(); });
    if (failed_start && !order_.keep_for) tear_down();
    for (;;) {
      copy_launch_facts();
      const auto fault = failed_start ? failed_start : attempt([&] { ask(); });
      if (fault) apply_fault(run_, *fault);
      const bool stack_sound = failed_start || (!fault && run_.outcome != Outcome::kNoTransfer);
      if (runs_.size() + 1 == order_.evaluations.size() || !stack_sound || interrupt_signal() != 0 ||
          Deadline::passed())
        break;
      next_run();
    }
    if (stack_ && order_.keep_for && !run_.gate.launch_again && interrupt_signal() == 0) keep_stack();
    tear_down();
    close_run(*writer_, std::move(run_));
    return std::move(runs_);
  }

 private:
  void tell(const std::string& line) const {
    if (!order_.quiet) say(line);
  }

  // A server that fails as its node is lost, or its job is preempted, is not at fault.
  std::optional<Fault> attempt(const std::function<void()>& work) {
    std::optional<Fault> fault = catch_fault(work);
    if (!fault || !deployment_ || (!is_fault(fault->outcome) && fault->outcome != Outcome::kInfrastructure))
      return fault;
    const std::optional<Fault> cause = catch_fault([&] {
      const std::string trouble = deployment_->trouble();
      if (!trouble.empty() && trouble != fault->what()) throw std::runtime_error(trouble);
      if (is_fault(fault->outcome) && !order_.keep_for) blame_neighbours(*fault);
    });
    return cause ? cause : fault;
  }

  // Nor is one that ran out of memory which someone else had taken. Only its own end shows whose that was.
  void blame_neighbours(const Fault& fault) {
    if (!fault.diagnosis || fault.diagnosis->kind != "out_of_memory") return;
    const std::string held = deployment_->stop_and_find_neighbours();
    if (held.empty()) return;
    throw Fault(Outcome::kInfrastructure,
                fmt::format("another process holds GPU memory ({} with the stack stopped), and {}", held,
                            fault.what()),
                fault.role, fault.diagnosis);
  }

  void tear_down() {
    stack_.reset();
    deployment_.reset();
  }

  void keep_stack() {
    writer_->save(run_);
    say(fmt::format("{}: {}", name_of(run_.outcome), run_.reason));
    for (const PlannedProcess& process : stack_->plan().processes)
      say(fmt::format("  {} is at {}", process.name, process.url));
    say("Send requests to " + stack_->plan().front().url);
    say(fmt::format(
        "The stack stays up {}; its logs grow in {}/logs",
        std::isinf(*order_.keep_for) ? "until Ctrl-C" : "for " + format_duration(*order_.keep_for),
        run_.dir));
    if (catch_fault([&] { pause_for(*order_.keep_for); })) say("Stopping the stack");
  }

  void open_run(size_t index) {
    const Experiment& experiment = order_.evaluations[index].experiment;
    run_ = new_run(experiment, order_.origin);
    std::tie(run_.launch, run_.job, run_.base, run_.base_from) =
        std::tie(id_, order_.job, shared_.base, shared_.base_from);
    run_.inputs = record_inputs(experiment);
    run_.sources = resolve_sources(experiment);
    for (auto& [name, source] : run_.sources) {
      source.patch = redact_patch(source.patch);
      // A submodule's folder that is not checked out opens as the engine's clone.
      if (const std::string page = clone_web_address(source.repo); !page.empty() && page != run_.links.repo)
        run_.links.sources[name] = page;
    }
    if (!experiment.pins.hardware.empty()) run_.series = experiment.series_key();
    writer_ = std::make_unique<RunWriter>(store_.folder("runs"), run_);
    if (run_.patched) write_file(writer_->dir() / kPatchFile, redact_patch(experiment.pins.patch));
  }

  void next_run() {
    const std::unique_ptr<RunWriter> writer = std::move(writer_);
    Run done = std::move(run_);
    open_run(runs_.size() + 1);
    stack_ ? stack_->move_logs(writer_->logs_dir()) : fs::copy(writer->logs_dir(), writer_->logs_dir());
    close_run(*writer, std::move(done));
  }

  void close_run(RunWriter& writer, Run run) {
    apply_expectation(run, order_.evaluations[runs_.size()].experiment.expect);
    run.finished = true;
    if (const auto& annotate = order_.evaluations[runs_.size()].annotate) annotate(run);
    writer.finish(run);
    runs_.push_back(std::move(run));
  }

  void copy_launch_facts() {
    // Only a launch of one evaluation may have been identified here rather than before.
    const Experiment& experiment = runs_.empty() ? experiment_ : order_.evaluations[runs_.size()].experiment;
    if (!experiment.pins.hardware.empty()) run_.series = experiment.series_key();
    run_.trial_key = experiment.trial_key();
    run_.clean_build = checkouts_.all(&Checkout::clean);
    record_base(shared_, experiment.pins, image_.revision);
    const auto has_image = [](const Service& role) {
      return !role.image.text.empty() && role.image.text != "none";
    };
    if ((!experiment.image.text.empty() || std::ranges::any_of(experiment.services, has_image)) &&
        experiment.runner.container == "none")
      run_.notes.emplace_back("the recipe's image was not used, since runner.container is none");
    for (const std::string& note : image_notes_) warn(run_.notes.emplace_back(note));
    const Strings caveats = caveats_of(run_);
    for (const std::string& warning : warnings_) {
      if (std::ranges::count(caveats, warning) == 0) run_.notes.push_back(redact_message(warning));
    }
    std::tie(run_.base, run_.base_from, run_.processes, run_.surroundings, run_.seconds) =
        std::tie(shared_.base, shared_.base_from, shared_.processes, shared_.surroundings, shared_.seconds);
    if (!run_.base) note_missing_base(run_);
  }

  void record_surroundings() {
    shared_.surroundings = deployment_->surroundings();
    image_ = deployment_->image();
    image_notes_ = deployment_->image_notes();
    if (listing_.valid()) shared_.surroundings.packages = parse_packages(listing_.get());
    if (endpoint_) shared_.surroundings.engine_version = engine_version(*stack_);
  }

  void build(PlanContext& context) {
    const auto keep_log = [&](const std::string& name, const fs::path& log) {
      if (!log.empty())
        fs::copy_file(log, writer_->logs_dir() / (name.empty() ? "build.log" : "build-" + name + ".log"));
    };
    try {
      checkouts_ = prepare_checkouts(store_.root() / "workspace", experiment_);
    } catch (const BuildFailed& failure) {
      keep_log("", failure.log());
      throw Fault(Outcome::kBuildFailed, failure.what());
    }
    // A JIT cache belongs to all the code that it may hold kernels of.
    std::string code =
        experiment_.pins.candidate + (experiment_.uses.contains("COMMIT") ? experiment_.pins.commit : "");
    for (const auto& [name, tree] : checkouts_.trees) {
      keep_log(name, tree.build_log);
      shared_.seconds["build"] += tree.build_seconds;
      code += tree.identity;
    }
    // An exclusive build is only taken to install elsewhere, as a precaution.
    if (!experiment_.build.exclusive && !checkouts_.all(&Checkout::builds_in_place))
      launcher_.builds_in_place_ = false;
    context.dependencies = dependency_variables(experiment_, checkouts_.folders());
    const Checkout* engine = checkouts_.engine();
    if (engine != nullptr)
      std::tie(context.source, context.cache_dir) = std::tie(engine->dir, engine->jit_cache_dir);
    if (!code.empty() && (engine == nullptr || checkouts_.trees.size() > 1) &&
        !experiment_.engine.cache_variables.empty()) {
      jit_cache_ = claim_jit_cache(store_.folder("workspace"), code);
      context.cache_dir = jit_cache_->dir;
    }
  }

  // None of this counts as start-up time. It follows the build, so that no GPU is held during one if it can
  // be helped.
  void deploy() {
    if (experiment_.pins.hardware.empty()) experiment_ = launcher_.identify(experiment_);
    const double start = now();
    deployment_.emplace(experiment_);
    try {
      deployment_->prepare(writer_->logs_dir());
    } catch (const BuildFailed& no_image) {
      throw Fault(Outcome::kBuildFailed, no_image.what());
    }
    for (const auto& [name, tree] : checkouts_.trees) deployment_->deliver(tree);
    shared_.seconds["queue"] = now() - start + launcher_.queued_.exchange(0);
  }

  void start() {
    if (!experiment_.obstacle.empty()) throw std::runtime_error(experiment_.obstacle);
    if (const size_t killed = sweep_abandoned_leases())
      warn(
          fmt::format("ended {} that a killed launch left behind", count_of(killed, "process", "processes")));
    PlanContext context = preview_context(experiment_);
    if (experiment_.needs_checkout() || experiment_.builds() || !experiment_.sources.empty())
      store_.folder("workspace");
    build(context);
    progress_.phase = LaunchProgress::Phase::kStarting;
    deploy();
    context.flushes = order_.evaluations.size() > 1;
    const Plan plan = deployment_->resolve(context, store_.root());
    warnings_ = launch_warnings(experiment_, plan);
    shared_.processes = run_.processes = deployment_->records(plan);
    writer_->save(run_);
    tell(fmt::format("Starting {} for {}; logs are in {}",
                     fmt::join(plan.processes | std::views::transform(&PlannedProcess::name), ", "),
                     run_.cell, fs::proximate(writer_->logs_dir()).string()));
    const double start = now();
    raise_open_file_limit();
    stack_.emplace(experiment_, plan, *deployment_, context.source, writer_->logs_dir());
    if (const Strings& list = experiment_.engine.packages; !list.empty())
      listing_ =
          std::async(std::launch::async, [this, list, plan] { return deployment_->output_of(list, plan); });
    endpoint_ = wait_until_serving(*stack_, experiment_);
    shared_.seconds["startup"] = now() - start;
    tell("Ready after " + format_duration(now() - start));
    progress_.phase = LaunchProgress::Phase::kAsking;
  }

  void ask() {
    const size_t index = runs_.size();
    Evaluation evaluation = order_.evaluations[index];
    const Experiment& experiment = evaluation.experiment;
    evaluation.stop_when = [this, rule = evaluation.stop_when](std::span<const SentAnswer> next,
                                                               bool certain) {
      if (certain) progress_.answered += next.size();
      return rule && rule(next, certain);
    };
    // A warm pass right after a complete pass over the same prompts finds the caches as it wants them.
    const bool already_warm = index > 0 && experiment.questions.warm && runs_.back().complete() &&
                              runs_.back().protocol_key == run_.protocol_key &&
                              order_.evaluations[index - 1].experiment.rows == experiment.rows;
    Endpoint endpoint = *endpoint_;
    if (!experiment.questions.model.empty()) endpoint.model = experiment.questions.model;
    if (index > 0 && !already_warm) flush_caches(*stack_, run_);
    const std::string whose = order_.evaluations.size() > 1 ? ", for " + run_.cell : "";
    if (run_.by_command()) {
      tell(fmt::format("Running the test command{}; its log is {}", whose,
                       fs::proximate(writer_->logs_dir() / "eval.log").string()));
    } else if (run_.tally.planned > 0) {
      tell(fmt::format("Asking {}, {} at a time{}", count_of(run_.tally.planned, "question"),
                       run_.concurrency, whose));
    }
    const CounterSnapshot before = snapshot_counters(*stack_);
    evaluate(evaluation, {endpoint, *stack_, stack_->plan().variables}, already_warm, *writer_, run_);
    if (run_.outcome == Outcome::kRequestErrors || run_.outcome == Outcome::kHung)
      throw stack_->explain(run_.outcome, run_.reason, stack_->named_in(run_.reason));
    const Deadline none(HUGE_VAL);  // The answers are in, and a verdict is moments away.
    apply_counters(run_, experiment, *stack_, before);
    stack_->check();
  }

  const LaunchOrder& order_;
  LaunchProgress& progress_;
  RealLauncher& launcher_;
  const Store& store_;
  Experiment experiment_;  // The first evaluation's.
  std::string id_ = random_hex(12);
  Run shared_;  // What all the runs of this launch have in common.
  std::vector<Run> runs_;
  Run run_;
  std::unique_ptr<RunWriter> writer_;
  Checkouts checkouts_;
  std::optional<JitCache> jit_cache_;
  Image image_;
  Strings image_notes_, warnings_;
  std::optional<Deployment> deployment_;
  std::future<std::string>
      listing_;  // Of the engine's packages. It is slow, so it runs while the servers start.
  std::optional<Stack> stack_;
  std::optional<Endpoint> endpoint_;
};

std::vector<Run> RealLauncher::launch(const LaunchOrder& order, LaunchProgress& progress) {
  return Launch(order, progress, *this).run();
}

}  // namespace evalbisect
