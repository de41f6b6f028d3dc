#include "history/group.h"

#include "base/progress.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "recipe/recipe.h"
#include "report/grouping_report.h"

namespace evalbisect {
namespace {

struct GroupOptions {
  GroupRequest request;
  std::string models;
  Output output;
};

int group_results(GroupOptions options) {
  GroupRequest& request = options.request;
  if (!request.recipe.empty()) {
    const auto cells = load_recipes(request.recipe, {.models = options.models, .matrix = false});
    request.hints = hints_from_recipe(cells.front().tree.to_json());
  }
  const Grouping grouping = group_history(Store(request.store), request);
  if (!grouping.unplaced.empty()) {
    const UnplacedBase& first = grouping.unplaced.front();
    warn("leaving out the results of " + count_of(grouping.unplaced.size(), "commit") + "; " +
         short_commit(first.base) + " is " + first.why);
  }
  if (options.output.json) {
    write_grouping_json(grouping, print_json_piece);
  } else {
    options.output.print({}, grouping_document(grouping, !request.test.empty()));
  }
  return kExitPass;
}

}  // namespace

void add_group_command(Arguments top) {
  const auto options = std::make_shared<GroupOptions>();
  GroupRequest& request = options->request;
  Arguments command = top.command("group", "Group past results by base commit, and rank the suspects");
  command.option("--repo", "DIR", request.repo, "A clone of the repository that CI tests")
      .required()
      .option("--test", "NAME", request.test, "Only this test, in full; a part of its name will do")
      .option("--branch", "REV", request.branch, "The branch that orders the bases (default: main or master)")
      .option("--recipe", "FILE", request.recipe,
              "Rank suspects by this recipe too, and name it in the next command")
      .option("--models", "FILE", options->models, "The recipe's model file")
      .example("evalbisect group --repo ../sglang --test test_disaggregation_basic.py --format markdown");
  declare_store(command, request.store);
  options->output.declare(command);
  command.action([options] { return group_results(*options); });
}

}  // namespace evalbisect
