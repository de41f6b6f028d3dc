#include "workspace/installation.h"

#include "base/hash.h"
#include "workspace/build_cache.h"
#include "workspace/locks.h"

namespace evalbisect {
namespace {

// It says "elsewhere" or "in place" once the command has run.
fs::path habit_file(const fs::path& root, const BuildSpec& spec) {
  return root / "installs" / sha256(spec.command).substr(0, 16);
}

}  // namespace

Installation::Installation(const fs::path& root, const BuildSpec& spec, const std::stop_token& stop)
    : root_(root), spec_(spec) {
  fs::create_directories(root / "installs");
  if (is_needed() || (contains(spec.command, "install") && !fs::exists(habit_file(root, spec))))
    lock_ = wait_for_lock(root / ("installs/lock" + spec.name), stop);
  if (!is_needed() && fs::exists(habit_file(root, spec))) lock_ = {};
}

bool Installation::is_needed(const fs::path& root, const BuildSpec& spec) {
  return !spec.command.empty() &&
         (spec.installs_elsewhere || try_read_file(habit_file(root, spec)) == "elsewhere");
}

bool Installation::holds(const std::string& identity) const {
  return try_read_file(root_ / ("installs/last" + spec_.name)) == this_process() + identity;
}

void Installation::install(const std::string& identity, const std::function<bool()>& build) {
  const bool is_first = !fs::exists(habit_file(root_, spec_));
  const auto stamp = [&] { return is_first && spec_.stamp_outside ? spec_.stamp_outside() : ""; };
  const std::string before = stamp();
  fs::remove(root_ / ("installs/last" + spec_.name));
  const bool in_place = build() && stamp() == before;
  if (!in_place || !fs::exists(habit_file(root_, spec_)))
    write_file(habit_file(root_, spec_), in_place ? "in place" : "elsewhere");
  write_file(root_ / ("installs/last" + spec_.name), this_process() + identity);
}

}  // namespace evalbisect
