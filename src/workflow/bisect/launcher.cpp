#include "workflow/bisect/launcher.h"

#include <algorithm>

#include "base/hash.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "trial/provenance.h"
#include "trial/trial.h"

namespace evalbisect {
namespace {

// The search stops a probe, not the gate, and every probe sends the same questions in the same order.
Cell as_probe(Cell cell) {
  cell.gate.early_stop = false;
  cell.expect.reset();
  if (!cell.eval.order_seed) cell.eval.order_seed = 1;
  return cell;
}

// The recipe as a store would hold it, in a fixed order, less these keys and those that change no run.
std::string recipe_text(Json recipe, Strings without) {
  without.insert(without.end(), {"source", "description", "watch", "expect"});
  for (const std::string& key : without) {
    if (recipe.is_object()) recipe.erase(key);
  }
  return dump_json(nlohmann::json(redact_settings(std::move(recipe))));
}

}  // namespace

Launcher::Launcher(Cell cell, fs::path repo, const BisectOptions& options, const Store& store)
    : cell_(as_probe(std::move(cell))),
      repo_(std::move(repo)),
      options_(options),
      store_(store),
      exam_(cell_.eval),
      series_(series_of(cell_, exam_)) {
  // The caller's variables that it names count too: a launch under other values is another experiment.
  static const Pattern variable(R"(\$\{(\w+))");
  const std::string recipe = recipe_text(cell_.recipe.tree.to_json(), {});
  Strings parts{series_, recipe, options.patch.empty() ? "" : read_file(options.patch),
                options.clean_builds ? "clean" : ""};
  for (size_t from = 0; const auto match = variable.find(recipe, from);) {
    parts.push_back(redact_variable(match->at(1), env_value(std::string(match->at(1)).c_str())));
    from = match->at(1).data() - recipe.data();
  }
  identity_ = sha256(join(parts, "\n"));
}

bool Launcher::uses_commit() const {
  return needs_checkout(cell_.recipe) || contains(dump_json(cell_.recipe.tree.to_json()), "${COMMIT");
}

bool Launcher::uses_candidate() const {
  return contains(dump_json(cell_.recipe.tree.to_json()), "${CANDIDATE") || installs_candidate();
}

bool Launcher::installs_candidate() const {
  return contains(dump_json(cell_.recipe.tree["build"].to_json()), "CANDIDATE");
}

std::string Launcher::trial_key(const SearchPoint& point) const {
  return sha256(join({identity_, uses_commit() ? point.commit : "", point.candidate}, "\n")).substr(0, 16);
}

std::optional<MarkedRun> Launcher::load_comparable(const Run& run, const SearchPoint& point,
                                                   bool exactly) const {
  if (run.series != series_ || run.tally.metric != cell_.gate.metric) return std::nullopt;
  if (exactly && (run.candidate != point.candidate || !options_.patch.empty())) return std::nullopt;
  MarkedRun marked = MarkedRun::load(run.dir);
  const Strings judging{"eval", "gate", "timeouts"};
  if (exactly &&
      recipe_text(marked.run.recipe, judging) != recipe_text(cell_.recipe.tree.to_json(), judging)) {
    return std::nullopt;
  }
  return marked;
}

Target Launcher::target_of(const SearchPoint& point) const {
  return {.repo = point.commit.empty() ? fs::path() : repo_,
          .commit = point.commit,
          .candidate = point.candidate,
          .patch = options_.patch,
          .overrides_matrix = true,
          .clean_build = options_.clean_builds};
}

bool Launcher::needs_new_build(const Repository* repo, const SearchPoint& before,
                               const SearchPoint& point) const {
  const BuildSpec spec = build_of(point);
  if (spec.env != build_of(before).env) return true;
  if (before.commit == point.commit) return false;
  const Strings parents = repo->parents(point.commit);
  if (spec.inputs.empty() || parents.empty() || parents.front() != before.commit) return true;
  return std::ranges::any_of(repo->changed_paths(point.commit),
                             [&](const std::string& path) { return is_build_input(spec, path); });
}

bool Launcher::is_built(const SearchPoint& point) const {
  return evalbisect::is_built(store_.root() / "workspace", repo_, point.commit, build_of(point));
}

bool Launcher::build(const SearchPoint& point, const std::stop_token& stop) const {
  return !prepare_checkout(store_.folder("workspace"), repo_, point.commit, build_of(point), stop)
              .build_log.empty();
}

void Launcher::check(const SearchPoint& point) const { check_launchable(cell_, target_of(point)); }

MarkedRun Launcher::launch(ProbeOrder order, ProbeProgress& progress, const std::stop_token& stop) const {
  // The load stays the recipe's to the last answer, however few are needed: a fault may depend on it.
  Evaluation evaluation{.cell = cell_, .stop_when = [&](const Answer& answer) {
                          order.stopper.add(answer.row, answer.correct);
                          ++progress.answered;
                          return order.stopper.done();
                        }};
  if (order.questions == 0) {
    evaluation.cell.eval.limit = 0;
    evaluation.cell.eval.rows.clear();
  }
  Trial trial{.evaluations = {std::move(evaluation)},
              .target = target_of(order.point),
              .origin = "bisect",
              .quiet = true};
  trial.search = order.tag;
  trial.on_prepared = [&](const Checkout* checkout) {
    if (checkout != nullptr && !checkout->builds_in_place) in_place_ = false;
    progress.prepared = true;
  };
  trial.on_serving = [&] { progress.serving = true; };
  stop_thread_with(stop);
  mute_thread_status();
  return MarkedRun::load(run_trial(trial, store_).at(0).dir);
}

}  // namespace evalbisect
