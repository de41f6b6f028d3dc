#include "workflow/repro/stand_alone.h"

#include <fmt/format.h>

#include "base/secrets.h"
#include "base/unicode.h"
#include "base/yaml.h"
#include "eval/python_random.h"
#include "eval/wire.h"
#include "recipe/script.h"
#include "trial/provenance.h"
#include "workflow/repro/rewrite.h"
#include "workflow/repro/symptom.h"

namespace evalbisect {

const std::map<std::string, std::string_view>& stand_alone_files();

namespace {

// The plan, with the values that only the script's shell will know. Each of those is planned as a reference
// to one private-use character, which is never taken for a secret, and is always quoted.
class ShellPlan {
 public:
  explicit ShellPlan(const Replay& replay) : replay_(replay), recipe_(replay.cell.recipe) {
    context_ = preview_context(replay.target);
    if (needs_checkout(recipe_)) context_.subject.source = mark("SOURCE");
    context_.scratch = mark("SCRATCH");
    context_.self = mark("EVALBISECT");
    for (const std::string& name : replay.secrets) context_.caller[name] = mark(name);
    plan_ = resolve_plan(recipe_, context_);
  }

  const Plan& plan() const { return plan_; }
  std::string command(const PlannedProcess& process) const { return unmarked(shell_command(process)); }
  std::string word(const Node& node) const {
    const std::string value = launch_variables(recipe_, context_).expand(node);
    return unmarked(shell_quote(redact_variable(node.key, value)));
  }

  std::string build() const {
    const Node& build = recipe_.tree["build"];
    if (!build) return "";
    std::string text = "env";
    for (const Node& entry : build["env"].entries()) text += entry ? "" : " -u " + shell_quote(entry.key);
    for (const Node& entry : build["env"].entries())
      text += entry ? " " + shell_quote(entry.key) + "=" + word(entry) : "";
    return fmt::format(
        R"((cd "$SOURCE" && {} SOURCE="$SOURCE" COMMIT={} CANDIDATE={} RECIPE_DIR={} sh -ec {}))", text,
        shell_quote(replay_.target.commit), shell_quote(replay_.target.candidate),
        shell_quote(recipe_.dir.string()), shell_quote(redact_variable("", build["command"].string())));
  }

 private:
  std::string mark(const std::string& name) {
    std::string character = "${";
    append_character(character, static_cast<char32_t>(0xF700 + marks_.size()));
    marks_.emplace_back(character, name);
    return character;
  }

  std::string unmarked(std::string text) const {
    for (const auto& [character, name] : marks_) {
      text = replace_all(text, "'" + character + "'", "\"$" + name + "\"");
      text = replace_all(text, "'" + character, "\"$" + name + "\"'");
      text = replace_all(text, character, "'\"$" + name + "\"'");
    }
    return text;
  }

  const Replay& replay_;
  const Recipe& recipe_;
  PlanContext context_;
  Plan plan_;
  std::vector<std::pair<std::string, std::string>> marks_;
};

// What the client reads: its settings, then one request a line. A run that ended early needs only the
// questions that it had sent.
std::string client_input(const Replay& replay, const Plan& plan, const Run* original) {
  Cell cell = replay.cell;
  cell.eval.extra_body = redact_settings(cell.eval.extra_body);
  cell.eval.chat_template_kwargs = redact_settings(cell.eval.chat_template_kwargs);
  const Exam exam(cell.eval);
  std::vector<int> order = exam.rows();
  if (cell.eval.shuffled) PythonRandom(cell.eval.order_seed.value_or(1)).shuffle(order);
  double floor = cell.gate.min_accuracy.value_or(kNextToNothing);
  if (original != nullptr && is_fault(original->outcome) && cell.eval.rows.empty()) {
    const Tally& tally = original->tally;
    const int64_t sent = int64_t{tally.answered} + tally.failed_requests + cell.eval.concurrency;
    order.resize(std::min(order.size(), static_cast<size_t>(std::max<int64_t>(sent, 32))));
    // Half way from the recorded score to a healthy one, since this client's scoring is not the protocol's.
    const bool dropped = original->outcome == Outcome::kAccuracyRegression && tally.accuracy;
    floor = dropped ? (expected_accuracy(*original).value_or(1) + *tally.accuracy) / 2 : 0;
  }
  Json health = Json::array();
  for (const PlannedProcess& process : plan.processes) {
    const Engine& engine = cell.recipe.engine;
    health.push_back(
        {process.role, process.url, process.role == "router" ? engine.router_health : engine.health});
  }
  const Endpoint endpoint{"", cell.eval.model.empty() ? plan.model_path : cell.eval.model,
                          cell.recipe.disaggregated};
  const HttpRequest first =
      generation_request(cell.eval, endpoint, plain_prompt(cell.eval, "What is 2 + 3?"));
  std::string text = dump_json({{"roles", health},
                                {"path", first.url},
                                {"first", Json::parse(*first.body)},
                                {"model", cell.eval.model},
                                {"concurrency", cell.eval.concurrency},
                                {"passes", cell.eval.warm ? 2 : 1},
                                {"startup", cell.startup_timeout},
                                {"timeout", cell.eval.timeout},
                                {"floor", floor}});
  for (const int row : order) {
    const Json body = Json::parse(*generation_request(cell.eval, endpoint, exam.prompt(row)).body);
    text += "\n" + dump_json({{"row", row}, {"gold", exam.dataset().rows[row].gold()}, {"body", body}});
  }
  return redact(text);
}

std::string script_preparation(const Replay& replay, const ShellPlan& shell) {
  if (!needs_checkout(replay.cell.recipe)) return "  :";
  const Target& target = replay.target;
  std::string text = fmt::format("  [ -n \"${{REPO:-}}\" ] || REPO={}\n", shell_quote(target.repo.string()));
  text += "  git clone -q --no-checkout -- \"$REPO\" \"$SOURCE\" &&\n";
  text += fmt::format("  git -C \"$SOURCE\" checkout -q --detach {} &&\n", shell_quote(target.commit));
  text += "  git -C \"$SOURCE\" submodule -q update --init --recursive";
  if (!target.patch.empty()) {
    text += fmt::format(" &&\n  printf %s {} | git -C \"$SOURCE\" apply",
                        shell_quote(redact(redact_content(read_file(target.patch)))));
  }
  return shell.build().empty() ? text : text + " &&\n  " + shell.build();
}

std::string script_header(const Replay& replay, const ShellPlan& shell, const Run* original) {
  const auto comment = [](const std::string& line) { return "# " + one_line(redact(line), 400) + "\n"; };
  std::string text = comment(replay.cell.recipe.label());
  if (original != nullptr)
    text += comment(
        fmt::format("Run {} ended as {}: {}", original->id, name_of(original->outcome), original->reason));
  if (!shell.plan().image.empty()) text += comment("Run this script inside the image " + shell.plan().image);
  for (const std::string& name : replay.secrets) text += fmt::format(": \"${{{}:?must be set}}\"\n", name);
  if (const Node& key = replay.cell.recipe.tree["eval"]["api_key"]; contains(key.text, "${"))
    text += "export OPENAI_API_KEY=" + shell.word(key) + "\n";
  return text;
}

// Those of the caller's that the recipe reads or that must be exported for it.
std::string wanted_variables(const Replay& replay) {
  const Environment caller = current_environment();
  std::set<std::string> names = named_variables(replay.cell.recipe.tree);
  if (!replay.cell.recipe.tree["eval"]["api_key"]) names.insert("OPENAI_API_KEY");
  std::erase_if(names, [&](const std::string& name) { return !caller.contains(name); });
  names.insert(replay.secrets.begin(), replay.secrets.end());
  return join({names.begin(), names.end()}, ", ");
}

// In one pass, so that no value can pose as a slot.
std::string fill_slots(std::string_view form, const std::map<std::string, std::string>& slots) {
  std::string text;
  for (const std::string& line : split(trim(form), '\n'))
    text += (slots.contains(line) ? slots.at(line) : line) + "\n";
  return text;
}

}  // namespace

std::string show_commands(const Replay& replay) {
  const ShellPlan shell(replay);
  const Recipe& recipe = replay.cell.recipe;
  Strings parts;
  if (needs_checkout(recipe)) {
    parts.push_back(
        one_line(fmt::format("# SOURCE is a checkout of {} from {}{}", replay.target.commit,
                             replay.target.repo.string(),
                             replay.target.patch.empty() ? "" : ", with " + replay.target.patch.string()),
                 1000));
  }
  if (!shell.plan().image.empty()) parts.push_back("# image: " + one_line(shell.plan().image, 1000));
  if (recipe.tree["runner"])
    parts.push_back("# runner: " + dump_json(redact_settings(recipe.tree["runner"].to_json())));
  if (const std::string wanted = wanted_variables(replay); !wanted.empty())
    parts.push_back("# from your environment: " + wanted);
  for (const std::string& file : {replay.cell.eval.dataset, replay.cell.eval.shots_from}) {
    if (!is_builtin_dataset(file)) parts.push_back("# sends the questions in " + one_line(file, 1000));
  }
  if (!shell.build().empty()) parts.push_back("# build\n" + shell.build());
  for (const PlannedProcess& process : shell.plan().processes)
    parts.push_back(
        fmt::format("# {}, at {}\n{}", process.role, one_line(process.url), shell.command(process)));
  if (!recipe.engine.packages.empty())
    parts.push_back("# lists the packages\n" + shell_join(recipe.engine.packages));
  return join(parts, "\n\n");
}

std::string stand_alone_script(const Replay& replay, const Run* original) {
  const ShellPlan shell(replay);
  Strings starts;
  for (const PlannedProcess& process : shell.plan().processes)
    starts.push_back(fmt::format("start_{}() {{\n{}\n}}", process.role, shell.command(process)));
  return fill_slots(stand_alone_files().at("stand_alone.sh"),
                    {{"# HEADER", script_header(replay, shell, original)},
                     {"  : PREPARE", script_preparation(replay, shell)},
                     {"# STARTS", join(starts, "\n\n")},
                     {"roles=", "roles=" + shell_quote(join(replay.cell.recipe.roles(), " "))},
                     {"CLIENT", std::string(trim(stand_alone_files().at("stand_alone.py")))},
                     {"REQUESTS", client_input(replay, shell.plan(), original)}});
}

std::string recipe_file_text(const Recipe& recipe, const Target& target) {
  Json json = recipe.tree.to_json();
  const RunInputs inputs = record_inputs(read_cell(recipe), target);
  for (const auto& [key, file] : inputs.datasets) json["eval"][key] = file;
  if (!recipe.vendor.empty()) json["vendor"] = recipe.vendor;
  json.erase("source");
  if (!target.repo.empty()) json["source"]["repo"] = target.repo.string();
  if (!target.commit.empty()) json["source"]["commit"] = target.commit;
  Node tree = Node::from_json(redact_settings(std::move(json)), {});
  refer_to_secrets(tree);
  const std::function<void(Node&)> settle = [&](Node& node) {
    node.text = replace_all(node.text, "${RECIPE_DIR}", recipe.dir.string());
    if (!target.candidate.empty()) node.text = replace_all(node.text, "${CANDIDATE}", target.candidate);
    for (const auto& [name, value] : inputs.variables) {
      if (value.find_first_of("{}'\"$") == std::string::npos && !contains(value, kRedacted) &&
          recipe.fallback_variables.contains(name))
        node.text = replace_all(node.text, "${" + name + "}", "${" + name + ":-" + value + "}");
    }
    for (Node& child : node.children) settle(child);
  };
  settle(tree);
  return dump_yaml(tree);
}

}  // namespace evalbisect
