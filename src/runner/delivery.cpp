#include "runner/delivery.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "base/interrupt.h"

namespace evalbisect {
namespace {

// Marks a tree as a copy, holds its identity once it is whole, and is its lock.
fs::path copy_marker(const fs::path& tree) { return tree.string() + ".copy"; }

// Ends the child if a signal comes first.
ExitStatus wait_or_kill(pid_t child) {
  for (;;) {
    if (interrupt_signal() != 0) kill(-child, SIGKILL);
    if (const auto status = wait_for_exit(child, 0.1)) return *status;
  }
}

void send_tree(const Host& host, const fs::path& tree, const std::string& identity) {
  const Fd complaints(memfd_create("complaints", MFD_CLOEXEC));
  Pipe archive;
  const pid_t packer =
      spawn({{"tar", "-C", tree, "-cf", "-", "."}}, {-1, archive.write.get(), complaints.get()});
  const pid_t receiver =
      spawn(host.self({"receive", tree, identity}), {archive.read.get(), -1, complaints.get()});
  archive.read.close();
  archive.write.close();
  const bool received = wait_or_kill(receiver).ok();
  const bool packed = wait_or_kill(packer).ok();
  throw_if_interrupted();
  if (received && packed) return;
  lseek(complaints.get(), 0, SEEK_SET);
  const std::string text = read_some(complaints.get()).value_or("");
  throw std::runtime_error(
      fmt::format("cannot copy the build to {}: {}", host.name, text.substr(0, text.find('\n'))));
}

}  // namespace

bool shares_folder(Supervised& supervisor, const fs::path& folder) {
  if (!supervisor.host().remote()) return true;
  // A name that the host has never looked up, so that no cache of a network file system knows it as missing.
  const TempDir token(folder);
  return supervisor.ask("exists", {{"path", token.path().string()}}).get<bool>();
}

void deliver_tree(Supervised& supervisor, const fs::path& tree, const std::string& identity) {
  if (shares_folder(supervisor, tree.parent_path())) return;
  static std::mutex one_at_a_time;  // Two roles or trials may want the same copy.
  const std::scoped_lock lock(one_at_a_time);
  const auto hold = [&] {
    return supervisor.ask("hold_copy", {{"path", tree.string()}, {"identity", identity}}).get<bool>();
  };
  if (hold()) return;
  send_tree(supervisor.host(), tree, identity);
  if (!hold()) throw std::runtime_error("another evalbisect replaced the build on " + supervisor.host().name);
}

Fd hold_copy(const fs::path& tree, const std::string& identity) {
  Fd marker(open(copy_marker(tree).c_str(), O_RDONLY | O_CLOEXEC));
  const bool locked = marker && flock(marker.get(), LOCK_SH | LOCK_NB) == 0;
  if (!locked || read_some(marker.get()) != identity) marker.close();
  return marker;
}

int receive_tree(const fs::path& tree, const std::string& identity) {
  if (fs::exists(tree) && !fs::exists(copy_marker(tree)))
    throw std::runtime_error(tree.string() + " exists there, and is not a copy that evalbisect made");
  fs::create_directories(tree.parent_path());
  const Fd marker = try_lock(copy_marker(tree));
  if (!marker) throw std::runtime_error("another evalbisect is using " + tree.string() + " there");
  fs::resize_file(copy_marker(tree), 0);
  fs::remove_all(tree);
  fs::create_directory(tree);
  const Command unpack{{"tar", "-C", tree, "--no-same-owner", "-xf", "-"}};
  if (!wait_or_kill(spawn(unpack, {STDIN_FILENO, -1, STDERR_FILENO})).ok())
    throw std::runtime_error("the archive could not be unpacked");
  write_all(marker.get(), identity, copy_marker(tree));
  return 0;
}

}  // namespace evalbisect
