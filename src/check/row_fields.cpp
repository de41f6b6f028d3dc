#include "check/row_fields.h"

#include <fmt/format.h>

#include "base/python_json.h"
#include "base/unicode.h"

namespace evalbisect {

void for_each_filled_line(std::string_view text, const std::string& file,
                          const std::function<void(std::string_view, const Position&)>& on_line) {
  for (Position where{file, 1}; !text.empty(); ++where.line) {
    const size_t end = std::min(text.find('\n'), text.size() - 1);
    const std::string_view line = trim(text.substr(0, end + 1));
    text.remove_prefix(end + 1);
    if (line.size() > kMaxDocumentBytes) throw InputError(where, "is longer than the limit of 256 MiB");
    if (!line.empty()) on_line(line, where);
  }
}

void for_each_json_line(std::string_view text, const std::string& file,
                        const std::function<void(const Json&, const Position&)>& on_row) {
  for_each_filled_line(text, file, [&](std::string_view line, const Position& where) {
    if (!line.starts_with('{')) throw InputError(where, "expected one JSON object per line");
    on_row(parse_python_json(line, where), where);
  });
}

const Json* find_field(const Json& row, const Strings& names) {
  for (const std::string& name : names) {
    if (const auto exact = row.find(name); exact != row.end()) return &*exact;
    for (auto entry = row.begin(); entry != row.end(); ++entry) {
      if (const std::string_view key = trim(entry.key()); key.size() == name.size() && lower(key) == name)
        return &*entry;
    }
  }
  return nullptr;
}

const Json& required_field(const Json& row, const Strings& names, const Position& where) {
  if (const Json* value = find_field(row, names)) return *value;
  Strings keys;
  for (const auto& entry : row.items()) keys.push_back(entry.key());
  throw InputError(where, fmt::format("the row has no '{}'{}", names[0],
                                      keys.empty() ? "" : "; its keys are " + one_line(join(keys, ", "))));
}

}  // namespace evalbisect
