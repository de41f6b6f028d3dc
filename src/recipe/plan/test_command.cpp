#include "recipe/plan/test_command.h"

#include "base/pattern.h"
#include "base/secrets.h"

namespace evalbisect {
namespace {

void name_test_place(Variables& variables, const TestPlace& place) {
  variables.set("URL", place.url);
  variables.set("HOST", place.address().first);
  variables.set("PORT", place.address().second);
  variables.set("MODEL", place.model);
  variables.set("RESULTS", place.results);
}

PlannedProcess expand_test_command(const TestCommand& command, const Variables& variables) {
  PlannedProcess process{.role = "eval", .kind = Service::Kind::kSide, .name = "eval"};
  for (const Text& word : command.words) process.arguments.push_back({variables.expand(word), word.from});
  for (const auto& [name, value] : command.env) process.env[name] = {variables.expand(value), value.from};
  process.dir = variables.expand(command.dir);
  if (command.image.text != "none") process.image = variables.expand(command.image);
  register_settings(process.argv());
  register_settings(process.env_changes());
  return process;
}

}  // namespace

std::pair<std::string, std::string> TestPlace::address() const {
  static const Pattern form(R"(^\w+://\[?([^/]*?)\]?(?::(\d+))?(?:/|$))");
  const auto parts = form.find(url).value_or(std::vector<std::string_view>(3));
  return {std::string(parts[1]), !parts[2].empty()          ? std::string(parts[2])
                                 : url.starts_with("https") ? "443"
                                                            : "80"};
}

PlannedProcess plan_test_command(const Experiment& experiment, Variables variables, const TestPlace& place) {
  name_test_place(variables, place);
  PlannedProcess process = expand_test_command(experiment.questions.command, variables);
  if (experiment.runner.container == "none") process.image.clear();
  Environment told{{"URL", place.url},
                   {"MODEL", place.model},
                   {"RESULTS", place.results},
                   {"OPENAI_BASE_URL", place.url + "/v1"}};
  if (!experiment.questions.api_key.empty()) told["OPENAI_API_KEY"] = experiment.questions.api_key;
  for (const auto& [name, value] : told) process.env.try_emplace(name, Variable{value, {"evalbisect"}});
  return process;
}

std::string describe_test_command(const Experiment& experiment, Variables variables) {
  const TestCommand& command = experiment.questions.command;
  name_test_place(variables, {});
  const PlannedProcess process = expand_test_command(command, variables.with_own_names_kept());
  Strings words;
  for (const auto& [name, variable] : process.env)
    words.push_back(name + "=" + redact_variable(name, variable.value.value_or("")));
  std::ranges::copy(redact_arguments(process.argv()), std::back_inserter(words));
  return shell_join(words) + (process.image.empty() ? "" : " in " + process.image) +
         (command.score.empty() ? "" : ", scored by " + command.score);
}

}  // namespace evalbisect
