#include "base/python_json.h"

#include "base/pattern.h"

namespace evalbisect {
namespace {

// A quoted string, a word or any other character.
std::string_view take_python_token(std::string_view& text) {
  static const Pattern token(R"((?s)^(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\w+))");
  const auto match = token.find(text);
  const std::string_view found = match ? (*match)[0] : text.substr(0, 1);
  text.remove_prefix(found.size());
  return found;
}

Json parse_python_literal(std::string_view text) {
  std::string json;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view token = take_python_token(rest);
    if (token.size() > 1 && token[0] == '\'') {
      json +=
          '"' + replace_all(replace_all(token.substr(1, token.size() - 2), "\\'", "'"), "\"", "\\\"") + '"';
    } else if (token == "True" || token == "False") {
      json += lower(token);
    } else {
      json += token == "None" ? "null" : token;
    }
  }
  return try_parse_json(json).value_or(Json(text));
}

}  // namespace

Json parse_python_json(std::string_view text, const Position& where) {
  static const Pattern token(R"("(?:[^"\\]|\\.)*"|NaN|-?Infinity)");
  if (!contains(text, "NaN") && !contains(text, "Infinity")) return parse_json(text, where);
  std::string plain;
  while (const auto match = token.find(text)) {
    const std::string_view found = (*match)[0];
    const size_t start = found.data() - text.data();
    plain.append(text.substr(0, start)).append(found[0] == '"' ? found : "null");
    text.remove_prefix(start + found.size());
  }
  return parse_json(plain.append(text), where);
}

Json parse_python_arguments(std::string_view text) {
  text = trim(text);
  const bool is_dict = text.starts_with('{') && text.ends_with('}');
  if (is_dict) text = text.substr(1, text.size() - 2);
  Json arguments = Json::object();
  while (!text.empty()) {
    std::string key;
    std::string value;
    std::string* part = &key;
    for (int depth = 0; !text.empty();) {
      const std::string_view token = take_python_token(text);
      if (token == "," && depth <= 0) break;
      if (part == &key && token == (is_dict ? ":" : "=")) {
        part = &value;
        continue;
      }
      depth += contains("([{", token) ? 1 : contains(")]}", token) ? -1 : 0;
      part->append(token);
    }
    const Json name = parse_python_literal(trim(key));
    if (part == &value && name.is_string())
      arguments[name.get<std::string>()] = parse_python_literal(trim(value));
  }
  return arguments;
}

}  // namespace evalbisect
