#include "base/json.h"

#include <fmt/format.h>

#include "base/unicode.h"

namespace evalbisect {
namespace {

bool has_few(std::string_view text, char bracket) {
  size_t at = text.find(bracket);
  for (int seen = 0; seen < kMaxJsonDepth / 2 && at != std::string_view::npos; ++seen)
    at = text.find(bracket, at + 1);
  return at == std::string_view::npos;
}

bool nests_too_deep(std::string_view text) {
  if (has_few(text, '{') && has_few(text, '[')) return false;  // Many times faster than the scan.
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      quoted = !quoted;
    } else if (quoted) {
      at += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxJsonDepth) return true;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return false;
}

// Replaces stray bytes, and escapes of half a surrogate pair, which Python writes for a cut character.
std::string repair_characters(std::string_view text) {
  const auto half = [&](size_t at, std::string_view digits) {
    return text.size() >= at + 6 && lower(text.substr(at, 3)) == "\\ud" &&
           contains(digits, text.substr(at + 3, 1));
  };
  std::string repaired;
  while (!text.empty()) {
    if (text[0] != '\\') {
      append_character(repaired, take_character(text));
      continue;
    }
    const bool pair = half(0, "89abAB") && half(6, "cdefCDEF");
    const bool lone = !pair && half(0, "89abcdefABCDEF");
    const std::string_view escape = text.substr(0, pair ? 12 : lone ? 6 : 2);
    repaired += lone ? "\\ufffd" : escape;
    text.remove_prefix(escape.size());
  }
  return repaired;
}

}  // namespace

Json parse_json(std::string_view text, const Position& where) {
  if (nests_too_deep(text)) {
    throw InputError(where, fmt::format("JSON nests deeper than the limit of {} levels", kMaxJsonDepth));
  }
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    Position at = where;
    if (at.line == 0) at.line = line_at(text, error.byte - 1);
    const std::string_view message = error.what();
    throw InputError(at, "broken JSON: " + one_line(message.substr(message.find(": ") + 2)));
  } catch (const Json::out_of_range&) {
    throw InputError(where, "broken JSON: a number is too large");
  }
}

std::optional<Json> try_parse_json(std::string_view text) {
  if (nests_too_deep(text)) return std::nullopt;
  Json value = Json::parse(text, nullptr, false);
  if (value.is_discarded()) value = Json::parse(repair_characters(text), nullptr, false);
  if (value.is_discarded()) return std::nullopt;
  return std::make_optional(std::move(value));
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

const Json& json_at(const Json& value, std::string_view path) {
  static const Json null;
  const Json* current = &value;
  for (const std::string& step : split(path, '.')) {
    if (current->is_array()) {
      const auto index = parse_int(step);
      if (!index || *index < 0 || static_cast<size_t>(*index) >= current->size()) return null;
      current = &(*current)[*index];
    } else {
      const auto found = current->find(step);
      if (found == current->end()) return null;
      current = &*found;
    }
  }
  return *current;
}

std::string json_string(const Json& value, std::string_view path) {
  const Json& found = json_at(value, path);
  return found.is_string() ? found.get<std::string>() : "";
}

std::optional<double> json_number(const Json& value, std::string_view path) {
  const Json& found = json_at(value, path);
  return found.is_number() ? std::optional(found.get<double>()) : std::nullopt;
}

}  // namespace evalbisect
