#include "model/json_text.h"

namespace evalbisect {
namespace {

void flatten_into(std::map<std::string, Strings>& values, const std::string& path, const Json& value) {
  if (!value.is_object()) {
    for (const Json& item : value)
      values[path].push_back(item.is_string() ? item.get<std::string>() : dump_json(item));
    return;
  }
  for (const auto& [key, child] : value.items())
    flatten_into(values, path.empty() ? key : path + "." + key, child);
}

}  // namespace

std::map<std::string, Strings> JsonText::values() const {
  std::map<std::string, Strings> all;
  flatten_into(all, "", parse());
  return all;
}

}  // namespace evalbisect
