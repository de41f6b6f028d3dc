#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "runner/supervision/process_table.h"

namespace evalbisect {

// A supervisor's list of what it has started, in a file that it keeps locked. If the supervisor is killed,
// the lock goes and the file stays, so that any later invocation can finish the clean-up.
class Lease {
 public:
  // Children carry this variable, set to token(). It finds those that were too young to be listed.
  static constexpr const char* kVariable = "EVALBISECT_LEASE";

  explicit Lease(const fs::path& scratch);
  ~Lease();

  const std::string& token() const { return token_; }
  void record(const std::vector<ProcessId>& processes);
  void record_cleanup(const Strings& argv);  // A command for the sweep to run, as to remove a container.

 private:
  std::string token_;
  fs::path path_;
  Fd file_;
  std::vector<ProcessId> recorded_;
};

// Kills what supervisors that no longer exist left behind. Returns how many processes that was.
size_t sweep_abandoned_leases();

}  // namespace evalbisect
