#include "recipe/edit/pasted.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/secrets.h"
#include "recipe/edit/rewrite.h"
#include "recipe/engine.h"
#include "recipe/plan/variables.h"

namespace evalbisect {
namespace {

struct PastedDialect {
  std::string engine, protocol;
  Strings launchers;                                  // The last words of a command's start.
  Strings model;                                      // The spellings of the model's flag.
  std::string splits;                                 // The flag that makes a server one half of a stack.
  std::vector<std::pair<std::string, Strings>> keys;  // The recipe's key for a flag.
};

const std::vector<PastedDialect>& pasted_dialects() {
  static const std::vector<PastedDialect> dialects{
      {"vllm",
       "lm-eval",
       {"vllm serve", "-m vllm.entrypoints.openai.api_server"},
       {"--model"},
       "--kv-transfer-config",
       {{"topology.tp", {"--tensor-parallel-size", "-tp"}},
        {"topology.dcp", {"--decode-context-parallel-size", "-dcp"}},
        {"topology.dp", {"--data-parallel-size", "-dp"}},
        {"block_size", {"--block-size"}}}},
      {"sglang",
       "sglang-few-shot",
       {"-m sglang.launch_server", "sglang serve"},
       {"--model-path", "--model"},
       "--disaggregation-mode",
       {{"topology.tp", {"--tp-size", "--tp", "--tensor-parallel-size"}},
        {"topology.dcp", {"--dcp-size", "--dcp"}},
        {"topology.dp", {"--dp-size", "--dp", "--data-parallel-size"}},
        {"topology.ep", {"--ep-size", "--ep", "--expert-parallel-size"}},
        {"block_size", {"--page-size"}}}}};
  return dialects;
}

class PastedRecipe {
 public:
  explicit PastedRecipe(Strings words) : words_(std::move(words)) {
    register_settings(without_references());
    take_variables();
    take_launcher();
  }

  Node build() {
    const auto half = find_flag(words_, {dialect_->splits});
    if (half && half->value != "null" && !contains(half->value, "kv_both")) {
      refuse(
          fmt::format("with {} this server is half of a stack, and cannot be scored alone; write a recipe "
                      "with 'topology.mode: 1p1d'",
                      dialect_->splits));
    }
    const bool positional = launcher_.back() == "serve" && !words_.empty() && !is_flag(words_[0]);
    const std::string path = positional ? words_[0] : take(dialect_->model).value_or("");
    if (positional) words_.erase(words_.begin());
    if (path.empty()) refuse("it names no model");
    const std::string model = name_of_model(path);
    Node tree = Node::from_json({{"name", lower(model)},
                                 {"model", {{"model", model}, {"path", path}}},
                                 {"engine", engine(positional)},
                                 {"topology", {{"mode", "aggregated"}}}},
                                where_);
    for (const auto& [key, spellings] : dialect_->keys) move_number(tree, key, spellings);
    if (const auto host = take({"--host"})) tree.set("roles.server.host", Node::scalar(*host, where_));
    move_number(tree, "roles.server.port", {"--port"});
    hide_secret_flags();
    if (!words_.empty()) tree.put("flags", Node::from_json(words_, where_));
    if (!env_.empty()) tree.put("env", Node::from_json(env_, where_));
    tree.set("eval.protocol", Node::scalar(dialect_->protocol, where_));
    if (const auto key = find_flag(words_, {"--api-key"}))
      tree.set("eval.api_key", Node::scalar(key->value, where_));
    return tree;
  }

 private:
  [[noreturn]] void refuse(const std::string& why) const { throw InputError(where_, why); }

  // "${HF_TOKEN}" names a secret, and is not one.
  Strings without_references() const {
    Strings words = words_;
    std::ranges::replace_if(words, [](const std::string& word) { return contains(word, "${"); }, "");
    return words;
  }

  static std::string name_of_model(std::string path) {
    while (path.ends_with('/')) path.pop_back();
    path.erase(0, path.rfind('/') + 1);
    return path.empty() || contains(path, "$") ? "pasted" : path;
  }

  static std::string hidden(const std::string& name, const std::string& value) {
    return is_secret_name(name) && !contains(value, "${") ? "${" + secret_variable(name) + "}" : value;
  }

  // A later word may use a variable that the paste itself sets.
  void take_variables() {
    while (!words_.empty() && contains(words_[0], "=") &&
           is_variable_name(words_[0].substr(0, words_[0].find('=')))) {
      const std::string name = words_[0].substr(0, words_[0].find('='));
      const std::string value = hidden(name, words_[0].substr(name.size() + 1));
      env_[name] = value;
      words_.erase(words_.begin());
      for (std::string& word : words_) word = replace_all(word, "${" + name + "}", value);
    }
  }

  // What comes before the launcher stays, since it may be `uv run` or a path into an environment.
  void take_launcher() {
    if (!words_.empty() && words_[0] == "sglang.launch_server")
      words_.insert(words_.begin(), {"python3", "-m"});
    for (size_t at = 1; at < words_.size(); ++at) {
      const std::string pair = words_[at - 1].substr(words_[at - 1].rfind('/') + 1) + " " + words_[at];
      for (const PastedDialect& dialect : pasted_dialects()) {
        if (std::ranges::count(dialect.launchers, pair) == 0) continue;
        dialect_ = &dialect;
        launcher_.assign(words_.begin(), words_.begin() + static_cast<ptrdiff_t>(at) + 1);
        words_.erase(words_.begin(), words_.begin() + static_cast<ptrdiff_t>(at) + 1);
        if (std::ranges::find_first_of(launcher_, Strings{"docker", "podman", "sudo"}) == launcher_.end())
          return;
        refuse("paste only the server's own command, and name its image with --set image=NAME");
      }
    }
    refuse("it is neither `vllm serve MODEL ...` nor `python3 -m sglang.launch_server ...`");
  }

  Json engine(bool positional) const {
    Strings serve = launcher_;
    if (!positional && launcher_ != Strings{"vllm", "serve"}) serve.push_back(dialect_->model[0]);
    serve.insert(serve.end(), {"${MODEL_PATH}", "--host", "${HOST}", "--port", "${PORT}"});
    if (serve == read_profile(Node::scalar(dialect_->engine), {}, "").tree["serve"].strings())
      return dialect_->engine;
    return {{"extends", dialect_->engine}, {"serve", serve}};
  }

  // Removes every use of a flag, and gives the value that the engine would obey.
  std::optional<std::string> take(const Strings& spellings) {
    std::optional<std::string> value;
    while (const auto use = find_flag(words_, spellings)) {
      if (use->value.empty()) refuse(fmt::format("{} has no value", words_[use->index]));
      if (!value) value = use->value;
      const auto first = words_.begin() + static_cast<ptrdiff_t>(use->index);
      words_.erase(first, first + (contains(*first, "=") ? 1 : 2));
    }
    return value;
  }

  // A size that only the environment knows stays a flag.
  void move_number(Node& tree, const std::string& key, const Strings& spellings) {
    const auto use = find_flag(words_, spellings);
    if (!use || (key.starts_with("topology.") && contains(use->value, "${"))) return;
    Node value = Node::scalar(*take(spellings), where_);
    value.quoted = false;
    tree.set(key, std::move(value));
  }

  void hide_secret_flags() {
    for (size_t at = 0; at < words_.size(); ++at) {
      const std::string word = words_[at];
      const size_t equals = word.find('=');
      if (!is_flag(word)) continue;
      if (equals != std::string::npos) {
        words_[at] = word.substr(0, equals + 1) + hidden(word.substr(0, equals), word.substr(equals + 1));
      } else if (at + 1 < words_.size() && !is_flag(words_[at + 1])) {
        words_[at + 1] = hidden(word, words_[at + 1]);
        for (size_t n = 2; takes_several_secrets(word) && at + n < words_.size() && !is_flag(words_[at + n]);
             ++n)
          words_[at + n] = hidden(fmt::format("{}_{}", secret_variable(word), n), words_[at + n]);
      }
    }
  }

  Position where_{"the pasted command"};
  Strings words_, launcher_;
  Json env_;
  const PastedDialect* dialect_ = nullptr;
};

}  // namespace

Node recipe_from_command(std::string_view text) { return PastedRecipe(split_pasted_command(text)).build(); }

}  // namespace evalbisect
