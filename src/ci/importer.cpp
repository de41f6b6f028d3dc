#include "ci/importer.h"

#include <fmt/format.h>

#include <set>

#include "base/clock.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "model/names.h"
#include "store/job_file.h"

namespace evalbisect {
namespace {

// With no floor of any kind, a GSM8K score below this is no pass.
constexpr double kUngatedFloor = 0.1;

// Of what `group` judges by.
uint64_t results_digest(const CiJob& job) {
  if (job.tests.empty()) return 0;
  JobId digest;
  for (const CiTest& test : job.tests) {
    digest.field(test.name).field(test.protocol).field(test.settings).field(test.suite);
    digest.field(fmt::format("{} {} {}", test.passed, test.accuracy.value_or(-1), test.suite_size));
  }
  return digest.value();
}

}  // namespace

Importer::Importer(const Store& store, const std::string& repo, std::optional<double> min_accuracy)
    : store_(store), min_accuracy_(min_accuracy), last_flush_(now()) {
  if (!repo.empty()) mainline_.emplace(repository_.emplace(repo));
  read_jobs(store.root(), [&](const CiJob& job) { note_stored(job); });
}

Importer::~Importer() {
  try {
    flush();
  } catch (const std::exception& error) {
    warn(error.what());
  }
}

std::string Importer::commit_named(std::string_view text, const Position& where) const {
  if (std::string hash = lower(plain_name(text)); is_commit_hash(hash)) return hash;
  if (const auto commit = repository_ ? repository_->find(plain_name(text)) : std::nullopt) return *commit;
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

void Importer::apply_floor(CiTest& score) const {
  if (score.protocol.empty() || !score.passed || !score.accuracy) return;
  const bool is_gsm8k = names_gsm8k(score.name + score.settings) || !contains(score.settings, "task=");
  const double floor = min_accuracy_.value_or(is_gsm8k && !score.had_floor ? kUngatedFloor : 0);
  if (*score.accuracy >= floor) return;
  score.passed = false;
  score.error = fmt::format("accuracy {:.4f} is below {}{}", *score.accuracy, floor,
                            min_accuracy_ ? "" : "; --min-accuracy sets another floor");
}

void Importer::note_stored(const CiJob& job) {
  Stored& stored = stored_[job.id];
  if (!job.tests.empty() && (stored.digest == 0 || job.revision > stored.results_revision)) {
    stored.digest = results_digest(job);
    stored.results_revision = job.revision;
  }
  stored.revision = std::max(stored.revision, job.revision);
  if (job.log_id != 0 && !job.tests.empty()) stored_[job.log_id].fetched = true;
}

bool Importer::has(uint64_t id) const {
  const auto found = stored_.find(id);
  return found != stored_.end() && found->second.revision >= kFirstRevision;
}

void Importer::add(CiJob job) {
  for (CiTest& test : job.tests) apply_floor(test);
  const Stored stored = stored_[job.id];
  if (stored.digest != 0) {  // It is of what was written.
    for (CiTest& test : job.tests) {
      for (std::string* text : {&test.name, &test.settings, &test.suite}) *text = redact(*text);
    }
  }
  if (!job.tests.empty() && (stored.fetched || stored.digest == results_digest(job))) {
    ++summary_.known;
    return;
  }
  job.revision = std::max(stored.revision + 1, kFirstRevision);
  write(std::move(job));
}

void Importer::copy(const CiJob& job) {
  const auto found = stored_.find(job.id);
  const Stored stored = found == stored_.end() ? Stored() : found->second;
  const bool is_news =
      job.tests.empty() ? job.revision > stored.revision
                        : !stored.fetched && (stored.digest == 0 || job.revision > stored.results_revision);
  if (is_news) {
    write(job);
  } else if (!job.tests.empty()) {
    ++summary_.known;
  }
}

void Importer::write(CiJob job) {
  if (!job.tests.empty() && stored_[job.id].digest != 0) {
    ++summary_.revised;
  } else if (!job.tests.empty()) {
    ++summary_.jobs;
    summary_.results += job.tests.size();
  }
  note_stored(job);
  settle_base(job);
  if (job.url.find_first_of("@?") != std::string::npos) job.url = redact_message(job.url);
  append_job(pending_, job);
  if (pending_.size() > (32 << 20) || now() - last_flush_ > 30) flush();
}

void Importer::remember(uint64_t id) {
  if (!has(id)) add({.id = id});
}

void Importer::skip_unread_scores(CiJob& job, const std::function<Position(const std::string&)>& place_of) {
  std::set<std::string> rows;
  for (const CiTest& test : job.tests) {
    if (test.unread_score.empty() || !rows.insert(test.unread_score).second) continue;
    skip(InputError(place_of(test.unread_score), kUnknownScale).what());
  }
  std::erase_if(job.tests, [](const CiTest& test) { return !test.protocol.empty() && !test.accuracy; });
}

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
