#pragma once

#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "model/fields.h"

// The two shapes of stored file: one JSON object, and JSON Lines. Secrets are removed on the way in. A
// damaged file throws InputError naming it, and the line.
namespace evalbisect {

void write_object(const fs::path& path, Json value);
void append_object(Journal& journal, Json value);

// Also refuses a `schema` newer than this program's.
Json read_object(const fs::path& path);

template <class T>
T convert_record(const Json& value, const Position& where) {
  try {
    if (!value.is_object()) throw InputError(where, "expected a JSON object");
    return value.get<T>();
  } catch (const Json::exception& error) {
    throw InputError(where, std::string("damaged record: ") + error.what());
  }
}

template <class T>
T read_record(const fs::path& path) {
  return convert_record<T>(read_object(path), {path});
}

void report_damage(const std::string& what, const InputError& error);

// Calls `read`, and gives nothing with a warning if what it reads is damaged.
template <class Read>
auto unless_damaged(const std::string& what, const Read& read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const InputError& error) {
    report_damage(what, error);
    return std::nullopt;
  }
}

// A missing file has no records, and a last line that a crash cut short is left out.
template <class T>
std::vector<T> read_records(const fs::path& path) {
  std::vector<T> records;
  Position where{path};
  Journal::read(path, [&](std::string_view line) {
    ++where.line;
    if (line.find_first_not_of(" \r") == std::string_view::npos) return;
    records.push_back(convert_record<T>(parse_json(line, where), where));
  });
  return records;
}

}  // namespace evalbisect
