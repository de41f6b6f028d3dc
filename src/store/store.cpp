#include "store/store.h"

#include <fmt/format.h>

#include <SQLiteCpp/SQLiteCpp.h>
#include <SQLiteCpp/VariadicBind.h>
#include <set>

#include "base/environment.h"
#include "base/json.h"
#include "store/records.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

std::set<std::string> run_ids(const fs::path& runs_dir) {
  std::set<std::string> ids;
  std::error_code missing;
  for (const auto& entry : fs::directory_iterator(runs_dir, missing)) ids.insert(entry.path().filename());
  return ids;
}

void index_run(SQLite::Database& index, const fs::path& dir) {
  if (!fs::exists(dir / "run.json") && !fs::exists(dir / kSummaryFile)) return;
  auto run = unless_damaged("a run's record", [&] { return load_run(dir); });
  if (!run && fs::exists(dir / kSummaryFile))
    run = unless_damaged("a run", [&] { return read_record<Run>(dir / kSummaryFile); });
  if (!run || !run->finished) return;
  SQLite::Statement insert(index, "INSERT INTO runs_v2 VALUES (?, ?, ?, ?, ?, ?)");
  SQLite::bind(insert, dir.filename().string(), run->started, run->name, run->series, run->job,
               dump_json(summary_of(*run)));
  insert.exec();
}

// A finished run never changes, so the index is up to date once it has the same ids as the folder.
void update_index(SQLite::Database& index, const fs::path& runs_dir) {
  index.exec(
      "PRAGMA synchronous = OFF; BEGIN IMMEDIATE;"
      "CREATE TABLE IF NOT EXISTS runs_v2 (id TEXT PRIMARY KEY, started TEXT, name TEXT, series TEXT, job "
      "TEXT, json TEXT);"
      "CREATE INDEX IF NOT EXISTS runs_v2_keys ON runs_v2 (series, name, job, started, id);");
  std::set<std::string> unindexed = run_ids(runs_dir);
  Strings removed;
  for (SQLite::Statement row(index, "SELECT id FROM runs_v2"); row.executeStep();) {
    if (unindexed.erase(row.getColumn(0).getString()) == 0) removed.push_back(row.getColumn(0).getString());
  }
  for (const std::string& id : removed) {
    SQLite::Statement erase(index, "DELETE FROM runs_v2 WHERE id = ?");
    erase.bind(1, id);
    erase.exec();
  }
  for (const std::string& id : unindexed) index_run(index, runs_dir / id);
  index.exec("COMMIT");
}

std::vector<Run> query_runs(const std::string& index_path, const fs::path& runs_dir,
                            const Store::Filter& filter) {
  SQLite::Database index(index_path, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, 30'000);
  if (index.execAndGet("SELECT count(*) FROM sqlite_master WHERE tbl_name NOT LIKE 'runs_v%'").getInt() > 0)
    return query_runs(":memory:", runs_dir, filter);  // Another program's database.
  update_index(index, runs_dir);
  SQLite::Statement row(
      index,
      fmt::format("SELECT id, json FROM runs_v2 WHERE {} = ? AND {} = ? AND {} = ? ORDER BY started, id",
                  filter.series.empty() ? "''" : "series", filter.name.empty() ? "''" : "name",
                  filter.job.empty() ? "''" : "job"));
  std::vector<Run> runs;
  for (SQLite::bind(row, filter.series, filter.name, filter.job); row.executeStep();) {
    try {
      runs.push_back(Json::parse(row.getColumn(1).getString()).get<Run>());
    } catch (const Json::exception& error) {
      throw SQLite::Exception(error.what());
    }
    runs.back().dir = runs_dir / row.getColumn(0).getString();
  }
  return runs;
}

}  // namespace

Store::Store(const fs::path& root)
    : named_(root), root_(root.empty() ? fs::path(env_value("EVALBISECT_STORE")) : root) {
  root_ = fs::absolute(root_.empty() ? ".evalbisect" : root_).lexically_normal();
  if (fs::exists(root_) && !fs::is_directory(root_)) throw InputError({root_}, "a store must be a folder");
}

std::string Store::command(Strings words) const {
  words.insert(words.begin(), "evalbisect");
  if (!named_.empty()) words.insert(words.end(), {"--store", named_});
  return shell_join(words);
}

fs::path Store::folder(const std::string& name) const {
  fs::create_directories(root_ / name);
  return root_ / name;
}

std::vector<Run> Store::runs(const Filter& filter) const {
  const fs::path runs_dir = root_ / "runs";
  // In a folder that is no store, index.sqlite would be somebody else's.
  const std::vector<fs::path> folders = list_folder(runs_dir);
  if (std::ranges::none_of(folders, is_run_folder)) return query_runs(":memory:", runs_dir, filter);
  const fs::path index = root_ / "index.sqlite";
  try {
    return query_runs(index, runs_dir, filter);
  } catch (const SQLite::Exception&) {
    // Damaged, read-only or on a full disk. The next call makes a new one if it can.
    std::error_code ignored;
    fs::remove(index, ignored);
    return query_runs(":memory:", runs_dir, filter);
  }
}

bool Store::holds(const Run& run) const {
  std::error_code missing;
  return fs::equivalent(fs::path(run.dir).parent_path(), root_ / "runs", missing) &&
         !fs::exists(fs::path(run.dir) / kImportedFile);
}

Run Store::find_run(const std::string& reference) const {
  const fs::path path = reference;
  if (reference.empty()) throw InputError("a run's id or folder is needed");
  if (fs::exists(path / "run.json")) return load_run(path);
  if (path.filename() == "run.json" && fs::exists(path)) return load_run(fs::absolute(path).parent_path());
  if (reference == "latest") {
    if (const std::vector<Run> all = runs(); !all.empty()) return load_run(all.back().dir);
  }
  Strings matches;
  for (const std::string& id : run_ids(root_ / "runs")) {
    if (id.starts_with(reference) || id.ends_with(reference)) matches.push_back(id);
  }
  if (matches.size() == 1) return load_run(root_ / "runs" / matches[0]);
  if (matches.empty()) {
    throw InputError(
        fmt::format("'{}' is neither a folder with run.json nor a run in {}", reference, root_.string()));
  }
  throw InputError(fmt::format("'{}' matches {} runs, such as {} and {}", reference, matches.size(),
                               matches[0], matches[1]));
}

}  // namespace evalbisect
