#include "recipe/edit/rewrite.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/secrets.h"
#include "recipe/plan/variables.h"

namespace evalbisect {
namespace {

bool continues_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_' || c == '-';
}

// Names each secret after the key or flag whose value it is or is in.
class SecretReferences {
 public:
  void refer(Node& tree) {
    static const Strings prose{"name", "description", "stop", "answer_prefix", "caveats", "expect", "log"};
    std::string flag;
    int values = 0;
    for (Node& child : tree.children) {
      if (std::ranges::count(prose, child.key) > 0) continue;
      if (is_flag(child.text))
        std::tie(flag, values) = std::pair(child.text.substr(0, child.text.find('=')), 0);
      const std::string& owner = tree.is_map() ? child.key : flag.empty() ? tree.key : flag;
      if (tree.is_map()) values = 0;
      if (child.is_scalar()) child.text = with_references(child.text, owner, tree.key == "env", values);
      refer(child);
    }
  }

  std::set<std::string> names;

 private:
  // `count` is of those that the owner has had, since a flag may take several.
  std::string with_references(std::string_view text, const std::string& owner, bool is_variable, int& count) {
    static const Pattern named(
        R"(([\w.-]+)\\?["']?(?:[=:\s]|:-)+\[?\\?["']?(?:(?:Bearer|Basic)(?: |%20))?$)");
    static const Pattern in_url(R"(://(?:[^/\s]*:)?$)");
    std::string result;
    std::string last;
    for (size_t at = text.find(kRedacted); at != std::string_view::npos; at = text.find(kRedacted)) {
      const std::string_view before = text.substr(0, at);
      const auto match = named.find(before);
      std::string name = is_variable && text == kRedacted && result.empty() ? owner
                         : in_url.found_in(before) ? (before.ends_with(':') ? "URL_PASSWORD" : "URL_TOKEN")
                         : match && is_secret_name(match->at(1)) ? secret_variable(match->at(1))
                         : match                                 ? secret_variable(match->at(1)) + "_SECRET"
                         : !last.empty()                         ? last
                                         : secret_variable(owner) + (is_secret_name(owner) ? "" : "_SECRET");
      if (!last.empty() && name != last) count = 0;
      last = name;
      if (++count > 1) name += "_" + std::to_string(count);
      result.append(before).append("${" + name + "}");
      names.insert(name);
      text.remove_prefix(at + kRedacted.size());
    }
    return result.append(text);
  }
};

}  // namespace

PlaceMap::PlaceMap(const Strings& pairs) {
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == pair.size())
      throw InputError({"--map"}, fmt::format("'{}' is not OLD=NEW, such as /data/models=/mnt/models", pair));
    const auto bare = [](std::string text) {
      while (text.size() > 1 && text.back() == '/') text.pop_back();
      return text;
    };
    pairs_.emplace_back(bare(pair.substr(0, equals)), bare(pair.substr(equals + 1)));
  }
  std::ranges::stable_sort(pairs_, std::greater(), [](const auto& pair) { return pair.first.size(); });
}

std::string PlaceMap::apply(std::string_view text) {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const std::string_view before = text.substr(0, at);
    const bool starts = at == 0 || before.ends_with(":-") || before.ends_with("://") ||
                        (!continues_name(before.back()) && before.back() != '/' && before.back() != '}');
    const auto found = std::ranges::find_if(pairs_, [&](const auto& pair) {
      const size_t end = at + pair.first.size();
      return starts && text.substr(at).starts_with(pair.first) &&
             (end == text.size() || !continues_name(text[end]));
    });
    if (found == pairs_.end()) {
      result += text[at++];
    } else {
      used_.insert(found->first);
      result += found->second;
      at += found->first.size();
    }
  }
  return result;
}

void PlaceMap::apply(Node& tree) {
  if (tree.is_scalar()) tree.text = apply(std::string_view(tree.text));
  for (Node& child : tree.children) apply(child);
}

Strings PlaceMap::unused() const {
  Strings names;
  for (const auto& pair : pairs_) {
    if (!used_.contains(pair.first)) names.push_back(pair.first);
  }
  return names;
}

std::string secret_variable(std::string_view name) {
  name.remove_prefix(std::min(name.size(), name.find_first_not_of('-')));
  std::string variable = upper(replace_all(replace_all(name, "-", "_"), ".", "_"));
  return variable == "API_KEY" ? "OPENAI_API_KEY" : is_variable_name(variable) ? variable : "SECRET";
}

std::set<std::string> refer_to_secrets(Node& tree) {
  SecretReferences references;
  references.refer(tree);
  // A build in a container sees only its own `env`.
  for (const std::string& name : references.names) {
    if (contains(tree["build"]["command"].text, "${" + name + "}"))
      tree.set("build.env." + name, Node::scalar("${" + name + "}", tree.where));
  }
  return std::move(references.names);
}

}  // namespace evalbisect
