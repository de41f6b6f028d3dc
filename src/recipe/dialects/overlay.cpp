#include "recipe/dialects/overlay.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/unicode.h"
#include "recipe/dialects/readers.h"
#include "recipe/flags.h"
#include "recipe/keys.h"
#include "recipe/plan/variables.h"
#include "recipe/services.h"

namespace evalbisect {
namespace {

std::string size_path(const std::string& role, const std::string& key) {
  return role == "server" ? "topology." + key : fmt::format("topology.{}.{}", role, key);
}

void lay_entry_over(Node& known, const Node& given) {
  Strings keys;
  for (const Node& entry : known.children) keys.push_back(entry.key);
  given.allow_keys(keys);
  for (Node& entry : known.children) {
    if (entry.is_map()) {
      lay_entry_over(entry, given[entry.key]);
    } else if (given[entry.key]) {
      entry = given[entry.key];
    }
  }
}

// Replaces each ${NAME:-default} by the variable's value, and leaves other names for the plan.
void fill_in_variable(Node& tree, const Node& variable) {
  for (Node& child : tree.children) fill_in_variable(child, variable);
  if (!contains(tree.text, "${" + variable.key)) return;
  const Pattern reference(R"(\$\{)" + variable.key + R"(:-(?:[^{}]|\{[^{}]*(?:\{[^{}]*\})?\})*\})");
  tree.text = reference.replace(tree.text, replace_all(literal(variable).text, "\\", "\\\\").c_str());
}

}  // namespace

bool says_yes(const Node& value) {
  return std::ranges::count(Strings{"1", "true", "yes", "on"}, lower(value.string())) > 0;
}

Overlay::Overlay(Node recipe, const Dialect& dialect, const LauncherInputs& inputs)
    : Draft(std::move(recipe)),
      dialect_(dialect),
      constants_(launcher_constants(dialect.constants)),
      inputs_(inputs),
      layers_{.kind = Node::Kind::kMap, .where = this->recipe().where} {
  check_keys(this->recipe()["topology"], "topology");
}

Node Overlay::variable(const std::string& name) {
  read_.insert(name);
  const Node* own = inputs_.job_variables.find(name);
  return own == nullptr ? caller_variable(inputs_.caller, name) : own->text.empty() ? Node() : *own;
}

bool Overlay::is_on(const std::string& name) {
  const Node value = variable(name);
  return says_yes(value) || (value.text != "0" && value.boolean());  // It refuses a value that is neither.
}

bool Overlay::is_of_job(const Node& variable) const {
  return inputs_.job_variables.find(variable.key) != nullptr;
}

void Overlay::refuse_conflict(const Node& variable, const std::string& key, const std::string& value,
                              const Node& given) const {
  if (is_of_job(variable)) return;
  given.fail(
      fmt::format("{0} is '{1}' here, but for {2} the caller's {3}={4} means '{5}'; unset {3}, or change "
                  "the recipe",
                  key, one_line(given.text, 80), dialect_.owner, variable.key, one_line(variable.text, 80),
                  one_line(value, 80)));
}

void Overlay::follow(const std::string& key, const Node& variable, const std::string& value) {
  if (!variable) return;
  const Node& given = recipe().at_path(key);
  if (!given) return set(key, Node::scalar(value, variable.where));
  if (lower(given.text) != lower(value) && given.text != "${" + variable.key + "}")
    refuse_conflict(variable, key, value, given);
}

void Overlay::follow_counts(bool count_nodes) {
  const Node prefill = variable("xP");
  const Node decode = variable("yD");
  const auto count = [](const Node& given) { return given.integer(1, 1024).value_or(1); };
  const Node& said = count(decode) > 1 || !prefill ? decode : prefill;
  const bool is_usual = count(prefill) == 1 && count(decode) == 1;
  if (is_usual && lower(recipe()["topology"]["mode"].text) == "aggregated") return;
  follow("topology.mode", said, count_nodes ? "1p1d" : fmt::format("{}p{}d", count(prefill), count(decode)));
  if (!recipe()["topology"]["mode"] && (inputs_.job_variables || &dialect_ != &kAmdDisagg))
    set("topology.mode", Node::scalar("1p1d", recipe().where));
  if (!count_nodes || roles().size() == 1) return;
  if (count(prefill) > 1 || size("prefill", "nodes")) follow_size("prefill", "nodes", prefill);
  if (count(decode) > 1 || size("decode", "nodes")) follow_size("decode", "nodes", decode);
}

Strings Overlay::roles() const {
  const bool is_one = lower(recipe()["topology"]["mode"].string("aggregated")) == "aggregated";
  return is_one ? Strings{"server"} : Strings{"prefill", "decode"};
}

const Node& Overlay::size(const std::string& role, const std::string& key) const {
  const Node& own = recipe().at_path(size_path(role, key));
  return own ? own : recipe()["topology"][key];
}

void Overlay::follow_size(const std::string& role, const std::string& key, const Node& variable) {
  if (!variable) return;
  const bool is_shared = size(role, key) && !recipe().at_path(size_path(role, key));
  follow(is_shared ? "topology." + key : size_path(role, key), variable,
         std::to_string(*variable.integer(1, 4096)));
}

void Overlay::fill_size(const std::string& role, const std::string& key, int value) {
  const Position where = recipe()["topology"] ? recipe()["topology"].where : recipe().where;
  if (!size(role, key)) set(size_path(role, key), Node::scalar(std::to_string(value), where));
}

bool Overlay::follow_ep(const std::string& role, const Node& variable, bool on) {
  const auto is_parallel = [&] { return read_layout(recipe()["topology"], role).expert_parallel; };
  if (!variable || is_parallel() == on) return is_parallel();
  if (const Node& given = size(role, "ep")) {
    refuse_conflict(variable, "topology.ep", on ? "true" : "false", given);
  } else {
    set(size_path(role, "ep"), Node::scalar("true", variable.where));
  }
  return is_parallel();
}

int Overlay::gpus_per_node() {
  return variable("GPUS_PER_NODE").integer(1, 4096).value_or(kUsualGpusPerNode);
}

void Overlay::span_nodes(const std::string& role, int gpus) {
  if (const int each = gpus_per_node(); gpus > each) fill_size(role, "nodes", (gpus + each - 1) / each);
}

Node Overlay::take_entry() {
  Node given = recipe()["model"];
  Node model{.kind = Node::Kind::kMap, .where = given.where};
  for (const char* key : {"model", "path"}) {
    if (given[key]) model.put(key, given[key]);
    given.erase(key);
  }
  recipe().put("model", std::move(model));
  Node entry = constants_["entry"];
  lay_entry_over(entry, given);
  entry.where = given.where;
  return entry;
}

void Overlay::use(const Node& layer) {
  Node settings = layer;
  for (const Node& caveat : layer["caveats"].items()) add_caveat(recipe(), {dialect_.owner}, caveat.text);
  settings.erase("caveats");
  if (settings) layers_.merge(settings);
}

void Overlay::use(const std::string& name, bool applies) {
  if (applies) use(constants_[name]);
}

void Overlay::apply_tables() {
  for (const Node& key : constants_["sets"].entries()) {
    const Node value = variable(key.key);
    follow(key.text, value, value.text);
  }
  for (const Node& rule : constants_["refused"].entries()) {
    const Node value = variable(rule.key);
    if (value && value.text != rule.items().at(0).text) {
      value.fail(fmt::format("{} reads {}, but evalbisect cannot honour it; {}", dialect_.owner, rule.key,
                             rule.items().at(1).text));
    }
  }
  for (const Node& instead : constants_["not_read"].entries()) {
    if (const Node value = variable(instead.key)) {
      add_caveat(recipe(), value.where,
                 fmt::format("{} reads {}, but here it is the recipe's '{}'", dialect_.owner, instead.key,
                             instead.text));
    }
  }
}

Node Overlay::finish() {
  apply_tables();
  const std::string text = dump_json(constants_.to_json());
  for (const Node& given : inputs_.job_variables.entries()) {
    const auto matches = [&](const std::string& glob) { return glob_matches(glob, given.key); };
    if (is_variable_name(given.key) && contains(text, "${" + given.key + ":-")) {
      if (!given.text.empty()) fill_in_variable(layers_, given);
    } else if (!read_.contains(given.key) && std::ranges::none_of(constants_["ignored"].strings(), matches)) {
      given.fail(fmt::format("evalbisect does not know what {} does with {}, so it cannot run this job",
                             dialect_.owner, given.key));
    }
  }
  // The recipe's flags come after the layers', where anything else of the recipe's replaces theirs.
  Draft whole(layers_);
  whole.recipe().merge(recipe());
  for (const char* path : {"flags", "roles.prefill.flags", "roles.decode.flags", "roles.router.flags"}) {
    if (!layers_.at_path(path)) continue;
    whole.recipe().set(path, layers_.at_path(path));
    whole.add_words(path, split_flags(recipe().at_path(path)));
  }
  return std::move(whole.recipe());
}

}  // namespace evalbisect
