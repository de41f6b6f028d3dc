#include "workspace/trees.h"

#include <csignal>
#include <optional>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "runner/supervision/process_table.h"
#include "workspace/locks.h"
#include "workspace/worktree.h"

namespace evalbisect {
namespace {

TreeState read_tree_state(const fs::path& folder) {
  const Json state = try_parse_json(try_read_file(folder / "state.json").value_or("")).value_or(Json());
  return {json_string(state, "ready"), json_string(state, "build")};
}

void write_tree_state(const fs::path& folder, const TreeState& state) {
  write_file(folder / "state.json", dump_json({{"ready", state.ready}, {"build", state.build}}));
}

// A build outlives a killed evalbisect by its grace period, and git by as long as it takes.
void end_writers(const fs::path& dir) {
  const std::string mark = std::string(kTreeVariable) + "=" + dir.string();
  for (const double deadline = now() + 60;; pause_for(0.01)) {
    const std::vector<ProcessId> writers = processes_with_variable(mark);
    if (writers.empty()) return;
    if (now() > deadline) throw std::runtime_error("an earlier build still runs in " + dir.string());
    for (const ProcessId& writer : writers) send_signal(writer, SIGKILL);
  }
}

}  // namespace

void Tree::begin_changes() {
  if (state.ready.empty() && fs::exists(dir())) end_writers(dir());
  state.ready.clear();
  write_tree_state(folder, state);
  const fs::path clock = folder / "state.json";
  const fs::file_time_type before = fs::last_write_time(clock);
  for (const double deadline = now() + 3; fs::last_write_time(clock) <= before && now() < deadline;) {
    pause_for(0.001);
    touch(clock);
  }
}

void Tree::publish(const std::stop_token& stop) {
  const Fd others = wait_for_lock(folder.parent_path() / "lock", stop);
  write_tree_state(folder, state);
  share_lock(lock);
}

Tree claim_tree(const fs::path& home, const std::string& wanted, const std::function<int(const Tree&)>& merit,
                const std::stop_token& stop) {
  fs::create_directories(home / "trees");
  const Fd others = wait_for_lock(home / "trees/lock", stop);
  std::optional<Tree> best;
  for (int number = 0;; ++number) {
    const fs::path folder = home / "trees" / std::to_string(number);
    if (best && !fs::exists(folder)) return std::move(*best);
    fs::create_directory(folder);
    Tree tree{folder, {}, try_lock(folder / "lock")};
    tree.shared = !tree.lock;
    if (tree.shared) tree.lock = try_shared_lock(folder / "lock");
    if (!tree.lock) continue;
    tree.state = read_tree_state(folder);
    if (tree.shared && tree.state.ready == wanted) return tree;
    if (!tree.shared && (!best || merit(tree) > merit(*best))) best = std::move(tree);
  }
}

}  // namespace evalbisect
