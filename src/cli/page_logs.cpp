#include "cli/page_logs.h"

#include "base/secrets.h"

namespace evalbisect {

PageLogs::PageLogs(const fs::path& page, bool copies)
    : home_(fs::weakly_canonical(fs::absolute(page).parent_path())),
      copies_(copies ? home_ / (page.stem().string() + "-logs") : fs::path()) {}

const Links& PageLogs::of(const Run& run) {
  const auto [entry, is_new] = by_folder_.try_emplace(run.dir);
  if (!is_new || home_.empty() || run.dir.empty()) return entry->second;
  const fs::path logs = fs::weakly_canonical(run.dir) / "logs";
  // A run's folder may be a stranger's, and a link in it must not publish some other file of this machine.
  if (fs::is_symlink(logs)) return entry->second;
  for (const fs::path& log : list_folder(logs)) {
    if (log.extension() != ".log" || !fs::is_regular_file(fs::symlink_status(log))) continue;
    fs::path target = log;
    if (!copies_.empty()) {
      const std::optional<std::string> text = try_read_file(log);
      if (!text) continue;
      target = copies_ / logs.parent_path().filename() / log.filename();
      write_file(target, redact_quoted(*text));
    }
    entry->second.push_back(Link::to_file(log.filename(), target.lexically_relative(home_)));
  }
  return entry->second;
}

}  // namespace evalbisect
