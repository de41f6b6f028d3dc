#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/git.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/recipe_options.h"
#include "model/experiment.h"
#include "recipe/plan/script.h"
#include "recipe/plan/test_command.h"
#include "trial/test_command.h"
#include "trial/trial.h"

namespace evalbisect {
namespace {

struct PlanOptions {
  std::string file, store;
  Strings cells;
  RecipeArguments recipe;
  bool explain = false, json = false;
};

Json process_json(const PlannedProcess& process) {
  Json json{{"role", process.role},
            {"worker", process.worker},
            {"node", process.node},
            {"name", process.name},
            {"image", process.image.empty() ? Json() : Json(process.image)},
            {"argv", redact_arguments(process.argv())},
            {"env", Json::object()},
            {"unset", Json::array()},
            {"url", process.url}};
  for (const Text& argument : process.arguments) json["argv_from"].push_back(argument.from.str());
  for (const auto& [name, variable] : process.env) {
    json["env_from"][name] = variable.from.str();
    if (variable.value) {
      json["env"][name] = redact_variable(name, *variable.value);
    } else {
      json["unset"].push_back(name);
    }
  }
  return json;
}

std::string describe_check(const Questions& questions) {
  if (questions.command) return "its own test command";
  const std::string needles = fmt::format("needles around {} tokens, ", fmt::join(questions.lengths, ", "));
  return fmt::format("{}{}, {} at a time", questions.lengths.empty() ? "" : needles, questions.protocol,
                     questions.concurrency);
}

int print_plan(const PlanOptions& options) {
  const std::vector<Experiment> all =
      select_cells(options.recipe.load(options.file, options.cells).cells, options.cells);
  const auto launches = group_by_launch(all);
  Json json{{"launches", Json::array()}};
  Strings scripts;
  for (const std::vector<size_t>& cells : launches) {
    Experiment recipe = all[cells[0]];
    Pins& target = recipe.pins;
    if (!target.repo.empty() && target.commit.empty()) target.commit = "HEAD";
    // A repository that only the recipe names need not be at hand to plan.
    if (fs::exists(target.repo) || !options.recipe.target.repo.empty())
      target.commit = Repository(target.repo).resolve(target.commit);
    PlanContext context = preview_context(recipe);
    context.flushes = cells.size() > 1;
    const Plan plan = resolve_plan(recipe, context);
    for (const std::string& warning : plan.warnings) warn(warning);

    Json launch{{"name", recipe.name},
                {"engine", recipe.engine.name},
                {"image", plan.image.empty() ? Json() : Json(plan.image)},
                {"commit", target.commit.empty() ? Json() : Json(target.commit)},
                {"warnings", plan.warnings}};
    std::string script =
        launches.size() > 1 ? fmt::format("# Launch {} of {}\n", scripts.size() + 1, launches.size()) : "";
    std::string tests;
    for (const size_t index : cells) {
      Experiment cell = all[index];
      cell.pins = target;
      settle_questions(cell);
      launch["cells"].push_back(cell.label());
      if (cell.questions.command) {
        const PlannedProcess test = plan_test_command(cell, plan.variables, {plan.front().url});
        if (const std::string obstacle = test_command_obstacle(cell, plan.variables); !obstacle.empty())
          warn(cell.label() + ": the test command could not start on this machine: " + obstacle);
        launch["tests"].push_back(process_json(test));
        launch["tests"].back()["name"] = cell.label();
        tests += fmt::format("\n# The test of {}, in {}{}\n{}\n", one_line(cell.label()), one_line(test.dir),
                             test.image.empty() ? "" : " and the image " + one_line(test.image),
                             shell_command(test));
      }
      script += fmt::format("# {}: {}\n", one_line(cell.label()), describe_check(cell.questions));
    }
    if (!plan.image.empty()) script += "# In the image " + one_line(plan.image) + "\n";
    for (const PlannedProcess& process : plan.processes) {
      launch["processes"].push_back(process_json(process));
      script += fmt::format("\n# {}{}\n{}\n{}", process.name, describe_own_image(process, plan),
                            shell_command(process), options.explain ? explain_command(process) : "");
    }
    json["launches"].push_back(std::move(launch));
    scripts.push_back(script + tests);
  }
  if (options.json) {
    print_json(json);
  } else {
    print_text(join(scripts, "\n"));
  }
  return kExitPass;
}

}  // namespace

void add_plan_command(Arguments top) {
  const auto options = std::make_shared<PlanOptions>();
  Arguments command = top.command("plan", "Print the commands that a recipe would run; needs no GPU");
  command.option("recipe", "FILE", options->file, "The recipe").required();
  command.flag("--explain", options->explain, "Show where each flag and variable came from")
      .option("--cell", "FILTER", options->cells, "Only these cells of the matrix, such as tp=4 or 'kimi*'");
  options->recipe.declare(command);
  options->recipe.target.declare(command);
  declare_store(command, options->store);  // Unused, but scripts give every command the same options.
  command.flag("--json", options->json, "Print one JSON object");
  command.example("evalbisect plan recipes/qwen3-8b-1p1d.yaml --vendor amd --explain");
  command.action([options] { return print_plan(*options); });
}

}  // namespace evalbisect
