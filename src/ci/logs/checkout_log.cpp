#include "ci/logs/checkout_log.h"

#include "base/git.h"
#include "base/pattern.h"

namespace evalbisect {
namespace {

// Keeps the first value that follows `label` at the start of a line.
void take_labelled(std::string_view line, std::string_view label, std::string& target) {
  if (!target.empty() || !line.starts_with(label)) return;
  std::string_view value = trim(line.substr(label.size(), 300));
  if (value.size() >= 2 && value.front() == '\'' && value.back() == '\'')
    value = value.substr(1, value.size() - 2);
  target = value;
}

}  // namespace

void CheckoutLog::read(std::string_view line) {
  if (awaiting_ == Awaiting::kHash) {
    const std::string_view hash = line.substr(line.starts_with('\'') ? 1 : 0, 40);
    if (hash.size() == 40 && is_commit_hash(hash) && checked_out_.empty()) checked_out_ = hash;
    awaiting_ = Awaiting::kNothing;
  }
  if (line.starts_with("Syncing repository: ")) {
    other_repository_ = !repository_.empty() && lower(trim(line.substr(20))) != lower(repository_);
  } else if (line.ends_with("Preparing working directory") && !merge_is_certain_) {
    checked_out_.clear();  // Buildkite has only checked out plugins so far.
  } else if (line.starts_with("HEAD is now at ")) {
    if (!other_repository_) read_head_line(line);
  } else if (line.starts_with("[command]") || line.starts_with("$ git ") || line.starts_with("+ git ")) {
    if (!other_repository_ && !merge_is_certain_) read_command(line);
  } else {
    read_place(line);
  }
}

void CheckoutLog::read_command(std::string_view line) {
  static const Pattern pull(R"(refs/(?:remotes/)?pull/(\d+)/(merge|head))");
  static const Pattern by_hash(R"(git checkout -f ([0-9a-f]{40})\s*$)");
  const auto ref = pull.find(line);
  if (ref) {
    pull_request_ = (*ref)[1];
    fetched_merge_ = (*ref)[2] == "merge";
  }
  if (contains(line, " reset --hard")) {
    awaiting_ = Awaiting::kLeftover;
  } else if (contains(line, " checkout ")) {
    awaiting_ =
        fetched_merge_ && (ref || line.ends_with("FETCH_HEAD")) ? Awaiting::kMerge : Awaiting::kNothing;
    if (const auto hash = by_hash.find(line); hash && checked_out_.empty()) checked_out_ = (*hash)[1];
  } else if (contains(line, " log -1 --format=")) {
    awaiting_ = Awaiting::kHash;
  }
}

void CheckoutLog::read_head_line(std::string_view line) {
  static const Pattern merge(
      R"(^HEAD is now at ([0-9a-f]{7,}) Merge ([0-9a-f]{40}) into ([0-9a-f]{40})\s*$)");
  const Awaiting awaited = std::exchange(awaiting_, Awaiting::kNothing);
  const auto match = merge.find(line);
  if (!match || merge_is_certain_ || awaited == Awaiting::kLeftover) return;
  const bool is_other_commit = !checked_out_.empty() && !checked_out_.starts_with((*match)[1]);
  if (awaited != Awaiting::kMerge && is_other_commit) return;
  merged_head_ = (*match)[2];
  base_ = (*match)[3];
  merge_is_certain_ = awaited == Awaiting::kMerge;
  if (!merge_is_certain_ && checked_out_.empty()) merge_commit_ = (*match)[1];
}

void CheckoutLog::read_place(std::string_view line) {
  take_labelled(line, "Complete job name: ", job_name_);
  take_labelled(line, "Runner name: ", runner_);
  take_labelled(line, "Machine name: ", machine_);
  if (image_.empty()) take_labelled(line, "Digest: ", digest_);
  take_labelled(line, "Status: Downloaded newer image for ", image_);
  take_labelled(line, "Status: Image is up to date for ", image_);
}

void CheckoutLog::fill(CiJob& job) const {
  // A merge line that no command asked for was left over, if another commit was checked out after it.
  if (merge_is_certain_ ||
      (!base_.empty() && (checked_out_.empty() || checked_out_.starts_with(merge_commit_)))) {
    job.base = base_;
    job.head = merged_head_;
  } else if (!checked_out_.empty() && checked_out_ != job.head) {
    job.base.clear();
    job.head = checked_out_;
  }
  if (!pull_request_.empty()) job.pull_request = pull_request_;
  if (job.runner.empty()) job.runner = runner_;
  if (job.machine.empty()) job.machine = machine_;
  if (!image_.empty())
    job.image = digest_.empty() || contains(image_, "@") ? image_ : image_ + "@" + digest_.substr(0, 19);
}

}  // namespace evalbisect
