#include "recipe/plan/variables.h"

#include <fmt/format.h>

#include "base/secrets.h"
#include "base/unicode.h"
#include "recipe/yaml/node.h"

namespace evalbisect {
namespace {

constexpr int kMaxBraceDepth = 16;

// The index of the brace that closes the "${" at the start of `text`.
size_t closing_brace(std::string_view text, const Position& where) {
  int depth = 0;
  for (size_t at = 1; at < text.size(); ++at) {
    depth += text[at] == '{' ? 1 : text[at] == '}' ? -1 : 0;
    if (depth == 0) return at;
    if (depth > kMaxBraceDepth)
      throw InputError(where, fmt::format("variables nest deeper than {} levels", kMaxBraceDepth));
  }
  throw InputError(where, fmt::format("'{}' has no closing brace", one_line(text, 40)));
}

}  // namespace

bool is_variable_name(std::string_view name) {
  const auto is_part = [](char c) { return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0; };
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, is_part);
}

std::string Variables::expand(std::string_view text, const Position& where) const {
  std::string result;
  for (size_t at = text.find("${"); at != std::string_view::npos; at = text.find("${")) {
    if (at > 0 && text[at - 1] == '$') {
      result.append(text.substr(0, at)).append("{");
      text.remove_prefix(at + 2);
      continue;
    }
    result.append(text.substr(0, at));
    text.remove_prefix(at);
    const size_t end = closing_brace(text, where);
    result += lookup(text.substr(2, end - 2), where);
    text.remove_prefix(end + 1);
  }
  return result.append(text);
}

std::string Variables::lookup(std::string_view reference, const Position& where) const {
  const size_t split_at = reference.find(":-");
  const bool has_default = split_at != std::string_view::npos;
  const std::string name(reference.substr(0, split_at));
  if (!is_variable_name(name)) {
    throw InputError(
        where, fmt::format("'${{{}}}' is neither ${{NAME}} nor ${{NAME:-default}}", one_line(reference, 40)));
  }
  const Environment& source = own_.contains(name) || withheld_.contains(name) ? own_ : caller_;
  const auto found = source.find(name);
  if (found != source.end() && !(has_default && found->second.empty())) {
    if (&source == &caller_) register_variable(name, found->second);
    return found->second;
  }
  if (has_default) return expand(reference.substr(split_at + 2), where);
  if (withheld_.contains(name))
    throw InputError(where, fmt::format("${{{}}} has no value: {}", name, withheld_.at(name)));
  Strings known;
  for (const auto& entry : own_) known.push_back(entry.first);
  const auto close = nearest(name, known);
  throw InputError(
      where, fmt::format("the variable {} is not set; export it, or write ${{{}:-default}}{}", name, name,
                         close ? fmt::format(" (or did you mean ${{{}}}?)", *close) : ""));
}

Variables Variables::with_own_names_kept() const {
  Variables kept = *this;
  for (auto& [name, value] : kept.own_) value = "${" + name + "}";
  return kept;
}

std::string Variables::expand(const Node& node) const { return expand(node.string(), node.where); }

Node Variables::expand_all(Node tree) const {
  if (tree.is_scalar()) tree.text = expand(tree);
  for (Node& child : tree.children) child = expand_all(std::move(child));
  return tree;
}

}  // namespace evalbisect
