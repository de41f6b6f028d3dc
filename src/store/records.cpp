#include "store/records.h"

#include "base/progress.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "model/outcome.h"

namespace evalbisect {

void write_object(const fs::path& path, Json value) {
  redact_json(value);
  write_file(path, dump_json(value, 2) + "\n");
}

void append_object(Journal& journal, Json value) {
  redact_json(value);
  journal.append(dump_json(value));
}

void report_damage(const std::string& what, const InputError& error) {
  warn("setting aside " + what + ": " + error.what());
}

Json read_object(const fs::path& path) {
  Json value = parse_json(decode_text(read_file(path)), {path});
  if (json_number(value, "schema").value_or(kSchema) > kSchema) {
    throw InputError({path}, "was written by a newer evalbisect; upgrade to read it");
  }
  return value;
}

}  // namespace evalbisect
