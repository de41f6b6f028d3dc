#include "recipe/sections.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "base/secrets.h"
#include "recipe/flags.h"

namespace evalbisect {
namespace {

// Leaves the default where the key is not given.
template <class T>
void read_into(T& target, const Node& node) {
  if (!node) return;
  if constexpr (std::is_same_v<T, bool>) {
    target = node.boolean();
  } else if constexpr (std::is_same_v<T, Strings>) {
    target = node.strings();
  } else if constexpr (std::is_same_v<T, std::string>) {
    target = node.string();
  } else if constexpr (std::is_same_v<T, int> || std::is_same_v<T, std::optional<int>>) {
    target = node.integer().value_or(0);
  } else {
    target = node.number().value_or(0);
  }
}

// For the keys that have the name of their field.
#define EVALBISECT_READ(name) read_into(target.name, section[#name]);
#define EVALBISECT_READ_EACH(...) NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(EVALBISECT_READ, __VA_ARGS__))

// A path given on the command line has no line, and is relative to the caller.
fs::path path_from(const Node& node, const fs::path& dir, const std::string& name) {
  return fs::absolute(node.where.line > 0 ? dir / name : fs::path(name)).lexically_normal();
}

std::string dataset_name(const Node& node, const fs::path& dir, const std::string& fallback) {
  const std::string name = node.string(fallback);
  return is_builtin_dataset(name) ? name : path_from(node, dir, name).string();
}

// A YAML map, or JSON in a string.
JsonText json_object(const Node& node) {
  const Json value = node.is_scalar() ? parse_json(node.text, node.where) : node.to_json();
  if (node && !value.is_object()) node.fail("'" + node.key + "' must be a map");
  register_settings(value);
  return value.empty() ? JsonText() : JsonText(value);
}

// Mistakes after which a command would pass without testing what it seems to.
void check_test_words(const Node& node, const TestCommand& command) {
  static const Pattern second_command(R"([^\\\s][ \t]*\n\s*[^-\s]|;(?:\s|$))");
  const auto has = [&](const char* part) {
    return std::ranges::any_of(command.words, [&](const Text& word) { return contains(word.text, part); });
  };
  if (node.is_scalar() && !has("\n") && !has("; ") && second_command.found_in(node.text))
    node.fail(
        "no shell runs the command, so all of this would be one; write [sh, -ec, \"...\"], or name a script");
  static const Pattern lm_eval(R"((?:^|/)lm[-_]eval$)");
  const auto is_lm_eval = [](const Text& word) { return lm_eval.found_in(word.text); };
  if (std::ranges::any_of(command.words | std::views::take(3), is_lm_eval) && !has("${RESULTS}"))
    node.fail("lm_eval exits with 0 whatever it scores; give it --log_samples --output_path ${RESULTS}");
}

TestCommand read_test_command(const Node& section, const fs::path& dir) {
  TestCommand command{.image = Text{section["image"].text, section["image"].where},
                      .score = section["score"].string()};
  for (const Node& word : split_flags(section["command"])) {
    if (section["command"].is_scalar() &&
        (word.text == ";" || word.text == "&&" || word.text == "||" || word.text == "|" || word.text == ">"))
      word.fail(fmt::format(
          "no shell runs the command, so '{}' would be an argument; write [sh, -c, \"...\"]", word.text));
    command.words.push_back({word.text, word.where});
  }
  check_test_words(section["command"], command);
  for (const Node& variable : section["env"].entries())
    command.env.emplace_back(variable.key, Text{variable.text, variable.where});
  if (section["command"] && !command) section["command"].fail("the command is empty");
  for (const char* key : {"env", "image", "dir", "score"}) {
    if (!command && section[key])
      section[key].fail(fmt::format("eval.{} is for eval.command, and there is none", key));
  }
  const Node& folder = section[section["dir"] ? "dir" : "command"];
  const std::string name = section["dir"].string(".");
  if (command)
    command.dir = {name.starts_with("${") ? name : (path_from(folder, dir, name) / "").parent_path().string(),
                   folder.where};
  return command;
}

// What is asked, and how it is sent.
void read_exam(Questions& target, const Node& section, const fs::path& dir) {
  target.dataset = dataset_name(section["dataset"], dir, target.dataset);
  target.shots_from = dataset_name(section["shots_from"], dir, target.shots_from);
  if (target.dataset != "gsm8k") target.limit.reset();
  if (target.dataset != "gsm8k" && !section["shots_from"]) target.shots = 0;
  EVALBISECT_READ_EACH(limit, shots, answer_prefix, pad_bytes, prompt, repeats, max_tokens, stop, temperature,
                       top_p, top_k, seed, concurrency, allow_failures, order_seed, warm)
  target.usual_budget = !section["max_tokens"];
  target.usual_stop = !section["stop"];
  for (const Node& row : section["rows"].items()) target.rows.push_back(row.integer().value_or(0));
  for (const Node& length : section["lengths"].items())
    target.lengths.push_back(length.integer().value_or(0));
  target.multiturn &= section["multiturn"].boolean(true);
  target.shuffled = lower(section["order"].string()) != "dataset";
  if (section["prompt"] && !contains(target.prompt, "{question}"))
    section["prompt"].fail("the prompt must hold {question}");
  if (target.repeats == 1) return;
  if (target.temperature == 0 || target.top_k == 1)
    section["repeats"].fail(
        "repeats need sampling, such as eval.temperature: 0.6; greedy ones would be copies");
  if (!section["seed"]) target.seed.reset();
}

Questions read_questions(const Node& section, const fs::path& dir) {
  const std::string protocol = lower(section["protocol"].string("lm-eval"));
  Questions target = usual_questions(protocol, section["api"].one_of(find_protocol(protocol).apis));
  target.where = section.where;
  target.command = read_test_command(section, dir);
  if (!target.command) read_exam(target, section, dir);
  EVALBISECT_READ_EACH(model, retries, fingerprint)
  target.timeout = section["timeout"].seconds(target.timeout);
  target.extra_body = json_object(section["extra_body"]);
  target.chat_template_kwargs = json_object(section["chat_template_kwargs"]);
  if (!target.chat_template_kwargs.empty() && target.api != "chat")
    section["chat_template_kwargs"].fail(
        "chat template options need a chat protocol, such as lm-eval-chat or sglang-chat");
  target.api_key = trim(section["api_key"].string(env_value("OPENAI_API_KEY")));
  if (target.api_key.find_first_of("\r\n") != std::string::npos)
    section["api_key"].fail("the API key has a line break");
  register_variable("api_key", target.api_key);
  return target;
}

Gate read_gate(const Node& section, const Questions& questions) {
  const std::string usual = questions.dataset == "gsm8k" ? questions.definition().metrics[0] : "";
  Gate target{.metric = questions.command ? "score" : lower(section["metric"].string(usual))};
  EVALBISECT_READ_EACH(min_accuracy, min_accept_length, fingerprint, early_stop, alpha, margin, tau, launches)
  return target;
}

RunnerSettings read_runner(const Node& section) {
  // Slurm's own default is one CPU a node.
  RunnerSettings target{.slurm_options = {"--exclusive"}};
  EVALBISECT_READ_EACH(share_gpus, busy_above, container_options, run_options, mounts, ssh_options, slurm,
                       slurm_options, nodes, evalbisect, interface, scratch, lost_after)
  if (const Node& gpus = section["gpus"]) {
    if (parse_double(gpus.text)) target.gpus_per_server = gpus.integer();
    target.gpus = target.gpus_per_server ? target.gpus_per_server > 0 : gpus.boolean();
  }
  target.gpu_wait = section["gpu_wait"].seconds(target.gpu_wait);
  target.queue_timeout = section["queue_timeout"].seconds(0);
  target.container = lower(section["container"].string(target.container));
  target.pull = lower(section["pull"].string(target.pull));
  target.build_on_host = lower(section["build_on"].string()) == "host";
  for (const std::string& name :
       section["ssh"].strings().empty() ? Strings() : split(join(section["ssh"].strings(), ","), ',')) {
    if (name.empty() || name.starts_with('-') || name.find_first_of(" \t\n") != std::string::npos)
      section["ssh"].fail(fmt::format("'{}' is not a host for ssh", name));
    if (std::ranges::count(target.ssh, name) == 0) target.ssh.push_back(name);
  }
  if (target.slurm && !target.ssh.empty()) section["slurm"].fail("a runner is ssh or Slurm, not both");
  return target;
}

}  // namespace

void read_sections(Experiment& experiment, const Node& tree) {
  experiment.questions = read_questions(tree["eval"], experiment.recipe.dir);
  experiment.gate = read_gate(tree["gate"], experiment.questions);
  static const Pattern slot(R"((?:^|[^\w\\{])\{\{?([a-z_]+)\})");
  for (const auto& match : slot.find_all(experiment.questions.prompt)) {
    if (match[1] != "question" && match[1] != "choices")
      experiment.recipe.warnings.push_back(fmt::format(
          "eval.prompt sends {{{}}} as it stands; only {{question}} and {{choices}} are filled in",
          match[1]));
  }
  experiment.runner = read_runner(tree["runner"]);
  experiment.startup_timeout = tree["timeouts"]["startup"].seconds(experiment.startup_timeout);
  experiment.stall_timeout = tree["timeouts"]["stall"].seconds(experiment.stall_timeout);
  const Node& expect = tree["expect"];
  const auto outcome =
      parse_name<Outcome>(lower((expect.is_map() ? expect.require("outcome") : expect).string()));
  if (!outcome || outcome == Outcome::kPass) return;
  experiment.expect = {*outcome, expect.is_map() ? expect["message"].string() : ""};
  protect_in_logs(experiment.expect->message);
}

}  // namespace evalbisect
