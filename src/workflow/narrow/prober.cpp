#include "workflow/narrow/prober.h"

#include <fmt/format.h>

#include <numeric>

#include "base/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "recipe/checks.h"
#include "trial/provenance.h"
#include "workflow/bisect/observations.h"
#include "workflow/repro/repro.h"

namespace evalbisect {
namespace {

constexpr int kTriesOfAProbe = 3;  // Against faults of the machine.

Target target_of_both(const NarrowOptions& options) {
  Target target = resolve_target(options.bad.recipe, options.target);
  const Target other = options.good ? resolve_target(options.good->recipe, options.target) : target;
  if (!other.commit.empty() && other.commit != target.commit)
    throw InputError("the two recipes name different commits; pass --commit to hold one, or use `bisect`");
  target.overrides_matrix = true;
  return target;
}

void settle_recipe_dir(Node& node, const std::string& dir) {
  node.text = replace_all(node.text, "${RECIPE_DIR}", dir);
  for (Node& child : node.children) settle_recipe_dir(child, dir);
}

// Both ends are judged alike: by the bad recipe's rules, or the good one's where it has none.
RecipeDifferences differences_of(const NarrowOptions& options, const Target& target) {
  FlatRecipe bad = flatten_recipe(options.bad, target);
  if (!options.good) return {simplest_stack(bad), bad};
  Cell other = *options.good;
  if (other.recipe.dir != options.bad.recipe.dir) settle_recipe_dir(other.recipe.tree, other.recipe.dir);
  FlatRecipe good = flatten_recipe(other, target);
  for (const char* key : {"name", "gate", "timeouts", "watch"}) {
    const Node rule = bad.rest[key] ? bad.rest[key] : good.rest[key];
    if (!rule) continue;
    bad.rest.put(key, rule);
    good.rest.put(key, rule);
  }
  RecipeDifferences differences = options.fix ? RecipeDifferences(bad, good) : RecipeDifferences(good, bad);
  if (differences.size() == 0)
    throw InputError("the two recipes launch and ask the same; there is nothing to narrow");
  return differences;
}

std::string configuration_key(const Cell& cell) {
  Json tree = cell.recipe.tree.to_json();
  tree["variables"] = record_inputs(cell, {}).variables;
  return sha256(dump_json(nlohmann::json(redact_settings(tree)))).substr(0, 16);
}

}  // namespace

NarrowProber::NarrowProber(const NarrowOptions& options, const Store& store)
    : options_(options),
      store_(store),
      target_(target_of_both(options)),
      differences_(differences_of(options, target_)),
      ledger_(store, identity(), options.fresh ? Ledger::Mode::kFresh : Ledger::Mode::kResume) {
  check_launchable(cell_of(bad_end()), target_);
  if (options.good) check_launchable(cell_of(good_end()), target_);
}

ChangeSet NarrowProber::all_changes() const {
  ChangeSet all(differences_.size());
  std::iota(all.begin(), all.end(), size_t{0});
  return all;
}

// Budgets are no part of it, so that a search can go on with others.
std::string NarrowProber::identity() const {
  const Cell bad = cell_of(bad_end());
  return dump_json(
      {"narrow", configuration_key(bad), options_.good ? configuration_key(cell_of(good_end())) : "",
       series_of(bad, Exam(bad.eval)), options_.fix, options_.repeats, options_.order_seed, target_.commit,
       target_.candidate, target_.patch.empty() ? "" : sha256(read_file(target_.patch)),
       options_.baseline ? Json(options_.baseline->runs) : Json()});
}

Cell NarrowProber::cell_of(const ChangeSet& applied) const {
  const Recipe& bad = options_.bad.recipe;
  Recipe recipe = read_recipe(differences_.apply(applied), bad.dir);
  recipe.fallback_variables = bad.fallback_variables;
  if (options_.good) recipe.fallback_variables.merge(Environment(options_.good->recipe.fallback_variables));
  return read_cell(std::move(recipe));
}

std::string NarrowProber::objection(const ChangeSet& applied) const {
  if (applied == bad_end() || (options_.good && applied == good_end())) return "";
  try {
    const Cell cell = cell_of(applied);
    const Strings problems = layout_warnings(cell.recipe);
    // If the profile objects to the recipe that was given too, it is out of date.
    if (!problems.empty() && layout_warnings(options_.bad.recipe).empty())
      return problems[0].substr(problems[0].find(": ") + 2);
    resolve_plan(cell.recipe, preview_context(target_));
    static_cast<void>(Exam(cell.eval));
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

Run NarrowProber::stored_or_launched(const Trial& trial, size_t index) {
  for (const MarkedRun& marked : ledger_.runs()) {
    if (marked.run.search == trial.search && is_evidence(marked.run) && index-- == 0) return marked.run;
  }
  for (int tries = 0;;) {
    if (interrupt_signal() != 0) throw NarrowingStopped("it was interrupted");
    if (options_.deadline && now() >= *options_.deadline) throw NarrowingStopped("its time ran out");
    if (ledger_.launches() >= options_.max_launches)
      throw NarrowingStopped(
          fmt::format("its budget of {} is spent", count_of(options_.max_launches, "launch", "launches")));
    Run run = launch_before(trial, store_, options_.deadline);
    ledger_.add({run});
    if (is_evidence(run)) return run;
    if (run.outcome == Outcome::kInfrastructure && ++tries == kTriesOfAProbe)
      throw NarrowingStopped("the machine keeps failing: " + run.reason);
  }
}

Run NarrowProber::next_run(const ChangeSet& applied, const NarrowCriteria& criteria,
                           const std::string& other_commit) {
  Cell cell = cell_of(applied);
  if (!cell.eval.order_seed) cell.eval.order_seed = options_.order_seed;
  Trial trial{
      .evaluations = {criteria.evaluation_of(cell)}, .target = target_, .origin = "narrow", .quiet = true};
  trial.search = ledger_.tag(configuration_key(cell) + other_commit);
  if (!other_commit.empty()) trial.target.commit = other_commit;
  for (;;) {
    Run run = stored_or_launched(trial, used_[{applied, other_commit}]++);
    if (!run.gate.launch_again) return run;
    trial.evaluations[0].reference.earlier.push_back(std::move(run));
  }
}

}  // namespace evalbisect
