#include "store/ownership.h"

#include "base/hash.h"
#include "base/json.h"
#include "base/pattern.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

Json record_in(const fs::path& file) {
  return try_parse_json(try_read_file(file).value_or("")).value_or(Json());
}

// `names` also covers what write_file() leaves if it is killed.
bool holds_only(const fs::path& folder, const std::string& names) {
  const Pattern ours("^(?:" + names + R"()(?:\.[0-9a-f]{8}\.tmp)?$)");
  return std::ranges::all_of(fs::recursive_directory_iterator(folder), [&](const fs::directory_entry& entry) {
    return ours.found_in(entry.path().lexically_relative(folder).string());
  });
}

bool is_own_run(const fs::path& folder) {
  return is_run_folder(folder) &&
         holds_only(
             folder,
             R"((?:run|summary|baseline|fingerprint)\.json|imported|(?:answers|failures)\.jsonl|source\.patch|logs(?:/[^/]+\.log)?)");
}

bool is_own_triage(const fs::path& folder) {
  return json_string(record_in(folder / "triage.json"), "failure.run") == folder.filename() &&
         holds_only(folder, R"(triage\.json|report\.md|minimal\.yaml|images\.txt)");
}

// It is named after its text, so one that somebody has edited is theirs.
bool is_own_recipe(const fs::path& file) {
  return file.filename() == sha256(try_read_file(file).value_or("")).substr(0, 12) + ".yaml";
}

bool is_own_job(const fs::path& file) {
  return try_read_file(file).value_or("").starts_with(file.filename().string() + "-attempt-");
}

}  // namespace

bool made_by_evalbisect(const fs::path& entry) {
  const fs::path kind = entry.parent_path().filename();
  const fs::file_status status = fs::symlink_status(entry);
  if (fs::is_regular_file(status))
    return (kind == "narrowed" && is_own_recipe(entry)) || (kind == "searches" && is_own_job(entry));
  return fs::is_directory(status) &&
         ((kind == "runs" && is_own_run(entry)) || (kind == "triage" && is_own_triage(entry)) ||
          (kind == "downloads" && has_mark(entry)));
}

}  // namespace evalbisect
