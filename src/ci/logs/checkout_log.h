#pragma once

#include <string>
#include <string_view>

#include "model/ci_job.h"

namespace evalbisect {

// Finds in a job's log what it checked out, and where it ran. A reused workspace also prints the commit of
// the job before, and later steps may check out other things, so only lines that answer a checkout command
// count.
class CheckoutLog {
 public:
  // With a `repository` ("owner/name"), checkouts of others are ignored.
  explicit CheckoutLog(std::string repository = "") : repository_(std::move(repository)) {}

  void read(std::string_view line);

  // Sets base, head, pull request, runner, machine and image, where the log gave them.
  void fill(CiJob& job) const;

  const std::string& job_name() const { return job_name_; }

 private:
  enum class Awaiting { kNothing, kLeftover, kMerge, kHash };

  void read_command(std::string_view line);
  void read_head_line(std::string_view line);
  void read_place(std::string_view line);

  std::string repository_;
  Awaiting awaiting_ = Awaiting::kNothing;
  bool other_repository_ = false;
  bool fetched_merge_ = false, merge_is_certain_ = false;
  std::string base_, merge_commit_, merged_head_, checked_out_, pull_request_;
  std::string job_name_, runner_, machine_, image_, digest_;
};

}  // namespace evalbisect
