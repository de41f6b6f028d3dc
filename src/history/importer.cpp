#include "history/importer.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/progress.h"
#include "base/unicode.h"
#include "history/job_file.h"

namespace evalbisect {

Importer::Importer(const Store& store, const std::string& repo, const std::string& branch)
    : store_(store), last_flush_(now()) {
  if (!repo.empty()) mainline_.emplace(repository_.emplace(repo), branch);
  read_jobs(store.root(), [&](const CiJob& job) {
    ids_.insert(job.id);
    if (job.log_id != 0) ids_.insert(job.log_id);
  });
}

Importer::~Importer() {
  try {
    flush();
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

std::string Importer::commit_named(std::string_view text, const Position& where) const {
  if (std::string hash = lower(text); is_commit_hash(hash)) return hash;
  if (const auto commit = repository_ ? repository_->find(std::string(text)) : std::nullopt) return *commit;
  const char* advice = parse_double(replace_all(text, ",", "."))
                           ? "; a spreadsheet may have taken it for a number"
                       : repository_ ? ", nor a name in the repository"
                                     : "; a tag or branch needs --repo";
  throw InputError(where, fmt::format("the base '{}' is not a commit's hash{}", one_line(text, 60), advice));
}

void Importer::settle_base(CiJob& job) const {
  if (!mainline_ || job.tests.empty()) return;
  const Mainline::Place place =
      job.base.empty() ? mainline_->place_fork(job.head) : mainline_->place(job.base);
  if (place.position < 0) return;  // `group` tries again, and says what is missing.
  const std::string& base = mainline_->commits()[place.position];
  if (job.base.empty() && job.pull_request.empty() && !base.starts_with(job.head))
    job.pull_request = job.head;
  job.base = base;
}

void Importer::add(CiJob job) {
  if (!ids_.insert(job.id).second) {
    summary_.known += job.tests.empty() ? 0 : 1;
    return;
  }
  if (job.log_id != 0) ids_.insert(job.log_id);
  settle_base(job);
  summary_.jobs += job.tests.empty() ? 0 : 1;
  summary_.results += job.tests.size();
  append_job(pending_, job);
  if (pending_.size() > (32 << 20) || now() - last_flush_ > 30) flush();
}

void Importer::remember(uint64_t id) { add({.id = id}); }

void Importer::skip(const std::string& problem) {
  if (++summary_.skipped <= 20) warn(problem);
  if (summary_.problems.size() < 100) summary_.problems.push_back(problem);
}

void Importer::flush() {
  if (!pending_.empty())
    summary_.written.push_back(write_job_file(store_.root(), std::exchange(pending_, {})));
  last_flush_ = now();
}

}  // namespace evalbisect
