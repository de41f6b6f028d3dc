#include "workflow/repro/rewrite.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/pattern.h"
#include "base/secrets.h"
#include "recipe/flags.h"
#include "recipe/variables.h"

namespace evalbisect {
namespace {

bool continues_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_' || c == '-';
}

// `owner` is the key or flag whose value the text is.
std::string with_secret_references(std::string_view text, const std::string& owner) {
  static const Pattern named(R"(([\w.-]+)["']?[=:\s]+["']?(?:Bearer )?$)");
  static const Pattern in_url(R"(://[^/\s]*:$)");
  std::string result;
  for (size_t at = text.find(kRedacted); at != std::string_view::npos; at = text.find(kRedacted)) {
    const std::string_view before = text.substr(0, at);
    const auto match = named.find(before);
    const std::string name = in_url.found_in(before)                 ? "URL_PASSWORD"
                             : match && is_secret_name(match->at(1)) ? std::string(match->at(1))
                                                                     : owner;
    result.append(before).append(is_secret_name(name) ? "${" + secret_variable(name) + "}" : kRedacted);
    text.remove_prefix(at + kRedacted.size());
  }
  return result.append(text);
}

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

void refer_to_secrets(Node& tree) {
  std::string flag;
  for (Node& child : tree.children) {
    if (child.is_scalar()) child.text = with_secret_references(child.text, tree.is_map() ? child.key : flag);
    flag = is_flag(child.text) ? child.text : "";
    refer_to_secrets(child);
  }
}

}  // namespace evalbisect
