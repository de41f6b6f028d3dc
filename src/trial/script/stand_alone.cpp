#include "trial/script/stand_alone.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/pattern.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "check/questions/exam.h"
#include "check/questions/python_random.h"
#include "check/scoring/scoring.h"
#include "check/wire.h"
#include "recipe/plan/script.h"
#include "recipe/plan/test_command.h"
#include "recipe/sources.h"
#include "stats/judge.h"
#include "trial/provenance.h"
#include "trial/trial.h"

namespace evalbisect {

const std::map<std::string, std::string_view>& stand_alone_files();

namespace {

// The plan, with the values that only the script's shell will know. Each of those is planned as a reference
// to one private-use character, which is never taken for a secret, and is always quoted.
class ShellPlan {
 public:
  explicit ShellPlan(const Replay& replay) : experiment_(replay.experiment) {
    context_ = preview_context(experiment_);
    if (experiment_.needs_checkout()) context_.source = mark("SOURCE");
    context_.scratch = mark("SCRATCH");
    context_.self = mark("EVALBISECT");
    for (const std::string& name : replay.secrets) context_.caller[name] = mark(name);
    plan_ = resolve_plan(experiment_, context_);
    if (!experiment_.questions.command) return;
    test_ =
        plan_test_command(experiment_, plan_.variables, {plan_.front().url, mark("MODEL"), mark("RESULTS")});
  }

  // The test command, as a comment and a function. Empty if there is none.
  std::string test(bool as_function) const {
    if (!test_) return "";
    const std::string lines =
        fmt::format("cd {} || exit 125\n{}", unmarked(shell_quote(test_->dir)), command(*test_));
    return fmt::format("# The test{}\n{}",
                       test_->image.empty() ? "" : ", in the image " + one_line(test_->image),
                       as_function ? "start_the_test() {\n" + lines + "\n}" : lines);
  }

  const Plan& plan() const { return plan_; }
  std::string command(const PlannedProcess& process) const { return unmarked(shell_command(process)); }
  std::string word(const std::string& text) const {
    return unmarked(
        shell_quote(redact_variable("api_key", launch_variables(experiment_, context_).expand(text, {}))));
  }

  std::string build() const { return build(experiment_.build); }
  std::string build(const Build& build) const {
    if (build.command.empty()) return "";
    PlannedProcess process{.arguments = {{"$BUILD_SHELL"}}};
    for (const auto& [name, value] : build.env) process.env[name] = {value};
    process.env.insert({{"COMMIT", {experiment_.pins.commit}}, {"CANDIDATE", {experiment_.pins.candidate}}});
    return fmt::format("(cd \"$SOURCE\" && export SOURCE && {} -c {})",
                       replace_all(command(process), "'$BUILD_SHELL'", "$build_shell"),
                       shell_quote(redact_variable("", build.command)));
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

  const Experiment& experiment_;
  PlanContext context_;
  Plan plan_;
  std::optional<PlannedProcess> test_;
  std::vector<std::pair<std::string, std::string>> marks_;
};

// What the client reads: its settings, then one request a line. A run that ended early needs only the
// questions that it had sent.
std::string client_input(const Replay& replay, const Plan& plan, const Run* original) {
  Experiment cell = replay.experiment;
  settle_questions(cell);
  const bool by_command(cell.questions.command);
  if (by_command ? cell.gate.min_accuracy ||
                       (original != nullptr && original->outcome == Outcome::kAccuracyRegression)
                 : !is_number_metric(cell.gate.metric))
    throw InputError({"--script"},
                     "a script scores only numbers, or a test command's exit status; --write-recipe keeps "
                     "this test whole");
  if (by_command)
    std::tie(cell.questions.dataset, cell.questions.shots, cell.questions.limit) = std::tuple("smoke", 0, 0);
  for (JsonText* map : {&cell.questions.extra_body, &cell.questions.chat_template_kwargs})
    *map = JsonText(redact_settings(map->parse()));
  const Exam exam(cell.questions);
  std::vector<int> order = exam.rows();
  if (cell.questions.shuffled) PythonRandom(cell.questions.order_seed.value_or(1)).shuffle(order);
  double floor = cell.gate.min_accuracy.value_or(kNextToNothing);
  if (original != nullptr && is_fault(original->outcome) && cell.questions.rows.empty()) {
    const Tally& tally = original->tally;
    const int64_t sent = int64_t{tally.answered} + tally.failed_requests + cell.questions.concurrency;
    order.resize(std::min(order.size(), static_cast<size_t>(std::max<int64_t>(sent, 32))));
    // Half way from the recorded score to a healthy one, since this client's scoring is not the protocol's.
    const bool dropped = original->outcome == Outcome::kAccuracyRegression && tally.accuracy;
    floor = dropped ? (original->expected_accuracy().value_or(1) + *tally.accuracy) / 2 : 0;
  }
  Json health = Json::array();
  for (const PlannedProcess& process : plan.processes) {
    const bool is_asked = process.starts_first()
                              ? !process.health.empty() || process.mentions(std::to_string(process.ports[0]))
                              : process.node == 0;
    health.push_back({{"name", process.name},
                      {"url", is_asked ? process.url : ""},
                      {"path", process.health},
                      {"turn", process.turn}});
  }
  const Endpoint endpoint{"", cell.questions.model.empty() ? plan.model_path : cell.questions.model,
                          cell.disaggregated()};
  const HttpRequest first =
      generation_request(cell.questions, endpoint, plain_prompt(cell.questions, "What is 2 + 3?"));
  std::string text = dump_json({{"roles", health},
                                {"front", plan.front().url},
                                {"decoder", plan.decoder().url},
                                {"path", first.url},
                                {"first", Json::parse(*first.body)},
                                {"model", cell.questions.model},
                                {"concurrency", cell.questions.concurrency},
                                {"passes", cell.questions.warm ? 2 : 1},
                                {"startup", cell.startup_timeout},
                                {"timeout", cell.questions.timeout},
                                {"floor", floor},
                                {"test", by_command}});
  for (const int row : order) {
    const Json body = Json::parse(*exam.request(row, endpoint).body);
    text += "\n" + dump_json({{"row", row}, {"gold", exam.question(row).gold}, {"body", body}});
  }
  return redact(text);
}

std::string script_preparation(const Replay& replay, const ShellPlan& shell) {
  if (!replay.experiment.needs_checkout()) return "  :";
  const Pins& target = replay.experiment.pins;
  std::string text = fmt::format("  [ -n \"${{REPO:-}}\" ] || REPO={}\n", shell_quote(target.repo));
  text += "  git clone -q --no-checkout -- \"$REPO\" \"$SOURCE\" &&\n";
  text += fmt::format("  git -C \"$SOURCE\" checkout -q --detach {} &&\n", shell_quote(target.commit));
  text += "  git -C \"$SOURCE\" submodule -q update --init --recursive";
  if (!target.patch.empty()) {
    text += fmt::format(" &&\n  printf %s {} | git -C \"$SOURCE\" apply",
                        shell_quote(redact_patch(target.patch)));
  }
  return shell.build().empty() ? text : text + " &&\n  " + shell.build();
}

std::string script_header(const Replay& replay, const ShellPlan& shell, const Run* original) {
  const auto comment = [](const std::string& line) { return "# " + one_line(redact(line), 400) + "\n"; };
  std::string text = comment(replay.experiment.label());
  if (original != nullptr)
    text += comment(
        fmt::format("Run {} ended as {}: {}", original->id, name_of(original->outcome), original->reason));
  if (!shell.plan().image.empty()) text += comment("Run this script inside the image " + shell.plan().image);
  for (const std::string& name : replay.secrets) text += fmt::format(": \"${{{}:?must be set}}\"\n", name);
  if (const std::string key = join(replay.experiment.recipe.text.values()["eval.api_key"], "");
      key.starts_with("${"))
    text += "export OPENAI_API_KEY=" + shell.word(key) + "\n";
  std::set<std::string> hosts{"localhost", "127.0.0.1"};
  for (const PlannedProcess& process : shell.plan().processes) hosts.insert(process.host);
  text += fmt::format("no_proxy={},${{no_proxy:-${{NO_PROXY:-}}}}\nexport no_proxy NO_PROXY=\"$no_proxy\"\n",
                      shell_quote(join({hosts.begin(), hosts.end()}, ",")));
  return text;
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
  const Experiment& cell = replay.experiment;
  Strings parts;
  if (cell.needs_checkout()) {
    parts.push_back(one_line(fmt::format("# SOURCE is a checkout of {} from {}{}", cell.pins.commit,
                                         cell.pins.repo, cell.pins.patch.empty() ? "" : ", with this patch:"),
                             1000));
    static const Pattern binary(R"((?m)^(literal \d+\n)(?:\S+\n)+)");
    if (!cell.pins.patch.empty()) parts.push_back(binary.replace(redact_patch(cell.pins.patch), "\\1"));
  }
  if (!shell.plan().image.empty()) parts.push_back("# image: " + one_line(shell.plan().image, 1000));
  for (const char* key : {"runner", "eval"}) {
    if (const Json section = json_at(cell.recipe.text.parse(), key); !section.is_null())
      parts.push_back(fmt::format("# {}: {}", key, dump_json(redact_settings(section))));
  }
  if (!replay.variables.empty()) parts.push_back("# from your environment: " + join(replay.variables, ", "));
  for (const std::string& file :
       {replay.experiment.questions.dataset, replay.experiment.questions.shots_from}) {
    if (!is_builtin_dataset(file)) parts.push_back("# sends the questions in " + one_line(file, 1000));
  }
  for (const auto& [name, source] : resolve_sources(cell)) {
    const Source* written = cell.find_source(name);
    parts.push_back(one_line(fmt::format("# {} is at {}{}", name, source.revision,
                                         source.repo.empty() ? "" : ", from " + source.repo),
                             1000));
    if (!source.patch.empty()) parts.push_back("# with this patch:\n" + source.patch);
    if (written != nullptr && !written->build.command.empty())
      parts.push_back("# its build\n" + shell.build(written->build));
  }
  if (!cell.packages.install.command.empty())
    parts.push_back("# installs a package\n" + shell.build(cell.packages.install));
  if (!shell.build().empty()) parts.push_back("# build\n" + shell.build());
  for (const PlannedProcess& process : shell.plan().processes)
    parts.push_back(fmt::format("# {}, at {}{}\n{}", process.name, one_line(process.url),
                                describe_own_image(process, shell.plan()), shell.command(process)));
  if (cell.questions.command) parts.push_back(shell.test(false));
  if (!cell.engine.packages.empty())
    parts.push_back("# lists the packages\n" + shell_join(cell.engine.packages));
  return join(parts, "\n\n");
}

std::string stand_alone_script(const Replay& replay, const Run* original) {
  if (!resolve_sources(replay.experiment).empty())
    throw InputError({"--script"},
                     "a script cannot check out the recipe's dependencies; --write-recipe keeps them");
  const ShellPlan shell(replay);
  Strings starts;
  std::map<int, Strings> names;  // By turn.
  for (const PlannedProcess& process : shell.plan().processes) {
    const std::string& name = names[process.turn].emplace_back(replace_all(process.name, "-", "_"));
    starts.push_back(fmt::format("# {}{}\nstart_{}() {{\n{}\n}}", process.name,
                                 describe_own_image(process, shell.plan()), name, shell.command(process)));
  }
  if (replay.experiment.questions.command) starts.push_back(shell.test(true));
  Strings turns;
  for (const auto& [turn, together] : names) turns.push_back(fmt::format("{}:{}", turn, join(together, ",")));
  return fill_slots(stand_alone_files().at("stand_alone.sh"),
                    {{"# HEADER", script_header(replay, shell, original)},
                     {"  : PREPARE", script_preparation(replay, shell)},
                     {"# STARTS", join(starts, "\n\n")},
                     {"turns=", "turns=" + shell_quote(join(turns, " "))},
                     {"CLIENT", std::string(trim(stand_alone_files().at("stand_alone.py")))},
                     {"REQUESTS", client_input(replay, shell.plan(), original)}});
}

}  // namespace evalbisect
