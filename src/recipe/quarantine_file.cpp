#include "recipe/quarantine_file.h"

#include <fmt/format.h>

#include "base/date.h"
#include "base/pattern.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "recipe/models.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {
namespace {

constexpr const char* kQuarantineFile = "quarantine.yaml";
constexpr const char* kShortQuarantineFile = "quarantine.yml";

std::string filled_text(const Node& entry, const char* key) {
  const Node& value = entry.require(key);
  std::string text = one_line(trim_pasted(value.string()), 1000);
  if (text.empty()) value.fail(fmt::format("'{}' is empty", key));
  return text;
}

Quarantine read_quarantine(const Node& entry) {
  static const Pattern web_address(R"(^(?i)https?://[^\s/]\S*$)");
  if (!entry.is_map()) entry.fail("an entry is a map with cell, outcome, reason, link and until");
  entry.allow_keys({"cell", "outcome", "message", "reason", "link", "until"});
  Strings faults;
  for (const std::string_view name : names(Outcome{})) {
    if (is_fault(*parse_name<Outcome>(name))) faults.emplace_back(name);
  }
  Quarantine quarantine;
  quarantine.cell = filled_text(entry, "cell");
  quarantine.outcome = *parse_name<Outcome>(entry.require("outcome").one_of(faults));
  quarantine.message = redact_message(entry["message"].string());
  quarantine.reason = redact_message(filled_text(entry, "reason"));
  quarantine.link = redact_message(filled_text(entry, "link"));
  if (!web_address.found_in(quarantine.link))
    entry["link"].fail("'link' must be the http or https address of an issue or a pull request");
  const std::string until = filled_text(entry, "until");
  try {
    quarantine.until = parse_date(until);
  } catch (const InputError& error) {
    entry["until"].fail(error.what());
  }
  return quarantine;
}

}  // namespace

bool is_quarantine_file(const fs::path& file) {
  return file.filename() == kQuarantineFile || file.filename() == kShortQuarantineFile;
}

fs::path find_quarantine_file(const fs::path& recipe) {
  fs::path file = find_above(recipe, {kQuarantineFile, kShortQuarantineFile});
  const fs::path other = file.parent_path() / kShortQuarantineFile;
  if (file.filename() == kQuarantineFile && fs::exists(other))
    throw InputError({other}, fmt::format("{} lies beside it; keep one of the two", kQuarantineFile));
  return file;
}

std::vector<QuarantineEntry> read_quarantine_file(const fs::path& file) {
  const Node root = read_yaml(file);
  if (root && !root.is_list()) root.fail("a quarantine file is a list; start each entry with '- cell:'");
  std::vector<QuarantineEntry> entries;
  for (const Node& entry : root.items()) {
    if (entry) entries.push_back({read_quarantine(entry), entry.where});
  }
  return entries;
}

}  // namespace evalbisect
