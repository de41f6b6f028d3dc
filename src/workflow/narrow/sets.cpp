#include "workflow/narrow/sets.h"

#include <numeric>

#include "base/interrupt.h"

namespace evalbisect {
namespace {

int ranks_on_a_node(const Experiment& cell) {
  int most = 1;
  for (const Service& server : cell.servers()) most = std::max(most, server.layout.ranks() / server.nodes);
  return most;
}

bool spans_nodes(const Experiment& cell) {
  return std::ranges::any_of(cell.servers(), [](const Service& server) { return server.nodes > 1; });
}

}  // namespace

SetRunner::SetRunner(const NarrowOptions& options, const RecipeEditor& editor, Session& session)
    : options_(options), session_(session) {
  const Experiment bad = session.launcher.pin(options.bad);
  const auto good = options.good ? std::optional(session.launcher.pin(*options.good)) : std::nullopt;
  if (good && !good->pins.commit.empty() && good->pins.commit != bad.pins.commit)
    throw InputError("the two recipes name different commits; pass --commit to hold one, or use `bisect`");
  changes_ = editor.changes(bad, good, options.fix);
  all_.resize(changes_.descriptions.size());
  std::iota(all_.begin(), all_.end(), size_t{0});
  if (good && all_.empty())
    throw InputError("the two recipes launch and ask the same; there is nothing to narrow");
  // Budgets are no part of a job's identity, so that a search can go on with others.
  const Experiment& end = cell_of(bad_end());
  session.open_job(dump_json({end.trial_key(), end.gate, good ? cell_of(good_end()).trial_key() : "",
                              options.fix, options.repeats, end.questions.order_seed,
                              options.baseline ? Json(options.baseline->runs) : Json()}),
                   Session::Resume::kSearch, options.fresh);
}

const Experiment& SetRunner::cell_of(const ChangeSet& applied) {
  if (!cells_.contains(applied)) cells_[applied] = session_.launcher.pin(changes_.apply(applied));
  Experiment& cell = cells_.at(applied);
  if (!cell.questions.order_seed) cell.questions.order_seed = options_.order_seed;
  return cell;
}

std::string SetRunner::objection(const ChangeSet& applied) {
  if (applied == bad_end() || (options_.good && applied == good_end())) return "";
  try {
    const Strings problems = changes_.apply(applied).recipe.layout_warnings;
    // If the profile objects to the recipe that was given too, it is out of date.
    if (!problems.empty() && options_.bad.recipe.layout_warnings.empty())
      return problems[0].substr(problems[0].find(": ") + 2);
    const Experiment& cell = cell_of(applied);
    const Experiment& other_end = options_.good ? *options_.good : options_.bad;
    // A machine's lack of GPUs would end the whole search.
    if ((spans_nodes(options_.bad) || spans_nodes(other_end)) &&
        ranks_on_a_node(cell) > std::max(ranks_on_a_node(options_.bad), ranks_on_a_node(other_end)) &&
        cell.runner.gpus.value_or(cell.engine.needs_gpus))
      return "it needs more GPUs on one node than the recipe has";
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

Run SetRunner::next_run(const ChangeSet& applied, const NarrowCriteria& criteria,
                        const std::string& other_commit) {
  if (const Experiment& cell = cell_of(applied); cell.pins.hardware.empty())
    cells_[applied] = session_.identify(cell);
  Evaluation evaluation = criteria.evaluation_of(cell_of(applied));
  if (!other_commit.empty()) evaluation.experiment.pins.commit = other_commit;
  const std::optional<Run> run =
      session_.obtain_verdict(std::move(evaluation), used_[{applied, other_commit}]);
  if (run && run->is_evidence()) return *run;
  const std::string stopped = session_.stop_reason();
  if (session_.out_of_time())
    throw NarrowingStopped(interrupt_signal() != 0 ? "it was interrupted" : "its time ran out");
  throw NarrowingStopped(stopped.empty() && run ? "the machine keeps failing: " + run->reason : stopped);
}

}  // namespace evalbisect
