#include "workflow/check/check.h"

#include "base/pinned.h"
#include "cli/commands.h"
#include "cli/matrix_options.h"
#include "cli/output.h"
#include "cli/report_files.h"
#include "report/check.h"
#include "report/matrix_summary.h"
#include "trial/trial.h"
#include "workflow/check/range.h"

namespace evalbisect {
namespace {

struct CheckArguments {
  std::string base, store;
  bool affected = false, quick = false;
  MatrixArguments matrix;
  ReportFiles reports;
  Output output;
};

// A recipe that the change itself edits is affected, whatever it watches.
bool edits_recipes(const MatrixArguments& matrix, const Repository& repo, const Strings& changed) {
  return std::ranges::any_of(changed, [&](const std::string& path) {
    const auto is_it = [&](const std::string& file) {
      return fs::weakly_canonical(file) == fs::weakly_canonical(repo.dir() / path);
    };
    return fs::path(path).filename() == "models.yaml" || is_it(matrix.recipe.models) ||
           std::ranges::any_of(matrix.files, is_it);
  });
}

int check_change(const CheckArguments& arguments) {
  const Store store(arguments.store);
  NightlyOptions matrix = arguments.matrix.options();
  CheckOptions options{.quick = arguments.quick,
                       .deadline = matrix.deadline,
                       .fresh = matrix.fresh,
                       .cells_elsewhere = matrix.cells_elsewhere};
  Experiment tree{.uses = {"SOURCE"}, .pins = arguments.matrix.recipe.target.pins()};
  if (tree.pins.repo.empty())
    tree.pins.repo = matrix.cells.empty() || matrix.cells[0].pins.repo.empty() ? fs::current_path().string()
                                                                               : matrix.cells[0].pins.repo;
  const Repository repo(tree.pins.repo);
  const Pins head = with_working_tree(tree, store).pins;
  const std::string commit = repo.resolve(head.commit);
  options.merge_base = find_merge_base(repo, commit, arguments.base);
  if (options.merge_base == commit && head.patch.empty())
    throw InputError(
        {repo.dir()},
        "the head has nothing that the base lacks; check out the branch, or pass --head and --base");
  Strings changed = repo.changed_paths(options.merge_base, commit);
  std::ranges::move(patched_paths(head.patch), std::back_inserter(changed));
  options.edits_recipes = edits_recipes(arguments.matrix, repo, changed);
  const bool all = !arguments.affected || options.edits_recipes;
  Strings left_out;
  for (Experiment& cell : matrix.cells) {
    std::tie(cell.pins.repo, cell.pins.commit, cell.pins.patch) = std::tie(head.repo, commit, head.patch);
    if (all || is_affected(cell, changed)) {
      options.cells.push_back(std::move(cell));
    } else {
      left_out.push_back(cell.label());
    }
  }
  RealLauncher launcher(store);
  CheckResult result = run_check(options, launcher, store);
  std::tie(result.head, result.has_edits, result.left_out) =
      std::tuple(commit, !head.patch.empty(), left_out);
  const Document report = check_report(result);
  const std::vector<Run> runs = runs_as_checked(result);
  arguments.reports.publish(store, runs, {}, report);
  arguments.output.print(result, report);
  return worst_exit_code(runs);
}

}  // namespace

void add_check_command(Arguments top) {
  const auto arguments = std::make_shared<CheckArguments>();
  TargetArguments& target = arguments->matrix.recipe.target;
  Arguments command = top.command("check", "Test whether a branch scores worse than its merge base");
  command
      .option("--repo", "DIR", target.repo,
              "The engine's git repository (default: the recipe's, else this folder's)")
      .option("--base", "REV", arguments->base, "The branch to merge into (default: CI's, else main)")
      .option("--head,--commit", "REV", target.commit, "The change (default: the working tree)")
      .option("--candidate", "TEXT", target.candidate, "The value of ${CANDIDATE}, such as an image")
      .flag("--affected", arguments->affected, "Skip recipes whose `watch` files did not change")
      .flag("--quick", arguments->quick, "Stop early if the fingerprint matches the base's");
  arguments->matrix.declare(command);
  declare_store(command, arguments->store);
  arguments->reports.declare(command);
  arguments->output.declare(command);
  command.example("evalbisect check recipes/*.yaml --repo ../sglang --base main --markdown before-after.md");
  command.action([arguments] { return check_change(*arguments); });
}

}  // namespace evalbisect
