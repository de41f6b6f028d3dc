#include "model/score.h"

#include <fmt/format.h>

#include "base/hash.h"
#include "base/unicode.h"
#include "model/names.h"

namespace evalbisect {
namespace {

// With sorted keys, and with 1, 1.0 and "1" alike.
nlohmann::json comparable_setting(const Json& value, bool& holds_text) {
  if (value.is_structured()) {
    nlohmann::json all;
    for (const auto& item : value.items()) all[item.key()] = comparable_setting(item.value(), holds_text);
    return all;
  }
  if (!value.is_string() && !value.is_number()) return value;
  const auto number = value.is_string() ? parse_double(value.get<std::string>()) : value.get<double>();
  holds_text = holds_text || !number;
  return number ? nlohmann::json::parse(fmt::to_string(*number)) : nlohmann::json(value);
}

std::string setting_text(const Json& value) {
  if (value.empty() || (value.is_string() && value.get_ref<const std::string&>().empty())) return "none";
  bool holds_text = false;
  std::string text = dump_json(comparable_setting(value, holds_text));
  if (!holds_text && text.size() <= 60) return text;
  return sha256(value.is_string() ? value.get<std::string>() : text).substr(0, 8);
}

}  // namespace

void ScoreSettings::set(const std::string& key, const Json& value, const Json& usual) {
  const std::string text = setting_text(value);
  name(key, value.is_null() || text == setting_text(usual) ? "" : text);
}

void ScoreSettings::name(const std::string& key, std::string_view value) {
  if (value.empty()) {
    values_.erase(key);
  } else {
    values_[key] = one_line(plain_name(value), 200);
  }
}

void ScoreSettings::name_model(std::string_view path) {
  while (path.ends_with('/')) path.remove_suffix(1);
  name("model", path.substr(path.rfind('/') + 1));
}

std::string ScoreSettings::text() const {
  Strings lines;
  for (const auto& [key, value] : values_) lines.push_back(one_line(key, 60) + "=" + value);
  return lines.empty() ? std::string(kUsualSettings) : join(lines, "\n");
}

CiTest ReportedScore::result(std::string name) const {
  CiTest test{std::move(name), met_floor.value_or(true), accuracy, questions, protocol, settings.text()};
  test.had_floor = met_floor.has_value();
  if (unknown_scale) {
    test.accuracy.reset();
    test.unread_score = row;
  }
  return test;
}

}  // namespace evalbisect
