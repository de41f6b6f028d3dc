#include <fmt/format.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/unicode.h"
#include "recipe/dialects/readers.h"
#include "recipe/dialects/translation.h"
#include "recipe/plan/variables.h"

namespace evalbisect {
namespace {

constexpr const char* kStepLauncher = "run-slurm-disagg-test.sh";

std::vector<Node> command_lines(const Node& step) {
  const Node& given = step["commands"] ? step["commands"] : step["command"];
  std::vector<Node> lines;
  for (const Node& command : given.is_scalar() ? std::vector{given} : given.items()) {
    for (const std::string& line : split(replace_all(command.string(), "\\\n", " "), '\n')) {
      if (trim(line).empty() || trim(line).starts_with('#')) continue;
      lines.push_back(Node::scalar(line, command.where));
      lines.back().key = "commands";
    }
  }
  return lines;
}

// Buildkite or else the shell fills in $NAME, ${NAME} and $$NAME.
Node step_value(std::string text, const Position& where, const Environment& known) {
  static const Pattern bare(R"(\$([A-Za-z_]\w*))");
  if (contains(text, "$(") || text.find_first_of("`;|&<>") != std::string::npos)
    throw InputError(where, fmt::format("'{}' needs a shell, and none is run", one_line(text, 60)));
  while (contains(text, "$$")) text = replace_all(text, "$$", "$");
  return Node::scalar(Variables(known).expand(bare.replace(text, R"(${\1})"), where), where);
}

// The pipeline's `env`, the step's, and then the assignments in its commands.
Node step_variables(const Node& pipeline_env, const Node& step, Environment known) {
  Node variables{.kind = Node::Kind::kMap};
  const auto assign = [&](const std::string& name, const std::string& text, const Position& where) {
    variables.put(name, step_value(text, where, known));
    known[name] = variables[name].text;
  };
  for (const Node* env : {&pipeline_env, &step["env"]}) {
    for (const Node& entry : env->entries()) assign(entry.key, entry.string(), entry.where);
  }
  bool launched = false;
  for (const Node& line : command_lines(step)) {
    Strings rest;
    for (const Node& word : shell_words(line)) {
      const size_t equals = word.text.find('=');
      if (rest.empty() && equals != std::string::npos && is_variable_name(word.text.substr(0, equals))) {
        assign(word.text.substr(0, equals), word.text.substr(equals + 1), line.where);
      } else if (!rest.empty() || (word.text != "export" && word.text != "env" && word.text != "bash")) {
        rest.push_back(word.text);
      }
    }
    if (launched || rest.size() > 1 || (!rest.empty() && !rest[0].ends_with(kStepLauncher)))
      line.fail(fmt::format("a step may only set variables and then run {}", kStepLauncher));
    launched = !rest.empty();
  }
  return variables;
}

// The step's label speaks of these, so the caller's would run something else under it.
void refuse_callers_layout(const Node& variables, const Environment& caller) {
  for (const Node& usual : launcher_constants(kAmdDisagg.constants)["of_the_step"].entries()) {
    const Node given = caller_variable(caller, usual.key);
    if (given && !variables[usual.key] && given.text != usual.text)
      given.fail(fmt::format("{0} would change what this step tests; unset {0}", usual.key));
  }
}

Job read_step(const Node& pipeline_env, const Node& step, const fs::path& file, const Environment& caller) {
  for (const char* key : {"matrix", "plugins", "parallelism"}) {
    if (step[key]) step[key].fail(fmt::format("a step's '{}' cannot be honoured", key));
  }
  Job job{.recipe = Node{.kind = Node::Kind::kMap, .where = step.where},
          .variables = step_variables(pipeline_env, step, caller),
          .models = file.parent_path() / "models.yaml"};
  refuse_callers_layout(job.variables, caller);
  const Node usual =
      Node::scalar(launcher_constants(kAmdDisagg.constants)["of_the_step"]["MODEL_NAME"].text, step.where);
  job.recipe.put("model", job.variables["MODEL_NAME"] ? job.variables["MODEL_NAME"] : usual);
  job.recipe.put("engine", Node::scalar("vllm", step.where));
  job.dialect = &kAmdDisagg;
  if (step["soft_fail"] && step["soft_fail"].text != "false")
    add_caveat(job.recipe, step["soft_fail"].where, "'soft_fail' is not honoured: a failure counts");
  return job;
}

// Groups hold steps too.
void collect_steps(const Node& steps, std::vector<Node>& found) {
  for (const Node& step : steps.items()) {
    if (!step.is_map()) continue;
    collect_steps(step["steps"], found);
    if (step["commands"] || step["command"]) found.push_back(step);
  }
}

}  // namespace

std::vector<ListedJob> list_vllm_steps(const Node& root, const fs::path& file, const Environment& caller) {
  std::vector<Node> steps;
  collect_steps(root["steps"], steps);
  std::vector<ListedJob> jobs;
  bool has_launcher = false;
  for (const Node& step : steps) {
    const auto launches = [](const Node& line) { return contains(line.text, kStepLauncher); };
    const bool is_launch = std::ranges::any_of(command_lines(step), launches);
    const bool is_skipped = step["skip"] && step["skip"].text != "false";
    has_launcher |= is_launch;
    const Node& label = step["label"] ? step["label"] : step["name"] ? step["name"] : step["key"];
    jobs.push_back(
        {.name = label.string(fmt::format("step-{}", jobs.size() + 1)),
         .where = step.where,
         .left_out = !is_launch   ? fmt::format("it does not run {}", kStepLauncher)
                     : is_skipped ? "the pipeline skips it"
                                  : "",
         .read = [env = root["env"], step, file, caller] { return read_step(env, step, file, caller); }});
  }
  return has_launcher ? jobs : std::vector<ListedJob>();
}

}  // namespace evalbisect
