#pragma once

#include <map>
#include <string>

#include "base/json.h"
#include "base/text.h"

namespace evalbisect {

// A user's own document, such as a recipe or a request's extra body, which is carried and stored as it is.
class JsonText {
 public:
  JsonText() = default;
  explicit JsonText(const Json& value) : text_(value.is_null() ? "" : dump_json(value)) {}

  bool empty() const { return text_.empty(); }
  Json parse() const { return empty() ? Json() : Json::parse(text_); }

  // Each value by its dotted path. A list of plain values is one entry.
  std::map<std::string, Strings> values() const;

  bool operator==(const JsonText&) const = default;
  friend void to_json(Json& json, const JsonText& text) { json = text.parse(); }
  friend void from_json(const Json& json, JsonText& text) { text = JsonText(json); }

 private:
  std::string text_;
};

}  // namespace evalbisect
