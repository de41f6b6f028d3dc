#include "ci/services/service_import.h"

#include <fmt/format.h>

#include <array>
#include <ctime>

#include "base/clock.h"
#include "base/progress.h"
#include "ci/logs/job_log.h"

namespace evalbisect {

int64_t parse_since(const std::string& text) {
  for (const char* format : {"%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ"}) {
    std::tm parts{};
    const char* end = strptime(text.c_str(), format, &parts);
    if (end != nullptr && *end == 0 && parts.tm_year >= 70) return timegm(&parts);
  }
  if (!text.ends_with('d') && !text.ends_with('h')) {
    throw InputError(
        fmt::format("--since must be a date such as 2026-10-01, or an age such as 14d, not '{}'", text));
  }
  return static_cast<int64_t>(std::max(static_cast<double>(std::time(nullptr)) - parse_duration(text), 0.0));
}

std::string format_utc(int64_t seconds) {
  const std::time_t time = seconds;
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", &parts);
  return text.data();
}

std::pair<std::string, std::string> split_project(const std::string& project, std::string_view form) {
  const Strings parts = split(project, '/');
  if (parts.size() != 2 || parts[0].empty() || parts[1].empty()) {
    throw InputError(fmt::format("'{}' is not of the form {}", project, form));
  }
  return {url_escape(parts[0]), url_escape(parts[1])};
}

std::string json_text(const Json& value, std::string_view path) {
  const Json& found = json_at(value, path);
  return found.is_number() ? dump_json(found) : json_string(value, path);
}

bool JobFetcher::wants(const std::string& job_name) const {
  return contains(lower(job_name), lower(query_.job));
}

bool JobFetcher::fetch(const CiJob& job, const std::string& log_path, const std::string& repository) {
  if (importer_.has(job.id)) {
    ++importer_.summary().known;
    return true;
  }
  show_status("reading " + job.name);
  const auto skip = [&](const std::string& cause) { importer_.skip(fmt::format("{}: {}", job.name, cause)); };
  JobLog log;
  try {
    api_.download(
        log_path, [&] { log = JobLog(repository); }, [&](std::string_view data) { log.feed(data); });
  } catch (const ApiError& error) {
    const bool expired = error.status == 410;
    skip(expired ? "its log has expired" : fmt::format("cannot read its log: {}", error.what()));
    if (expired) importer_.remember(job.id);
    if (!expired && error.status != 404 && ++failures_in_a_row_ == 10) {
      throw std::runtime_error(
          "ten logs in a row could not be read; check the service, and that a token is set and may read "
          "logs");
    }
    return expired;
  }
  failures_in_a_row_ = 0;
  CiJob read = log.finish(job).front();
  read.log_id = std::exchange(read.id, job.id);
  importer_.skip_unread_scores(read,
                               [&](const std::string& row) { return Position{job.name, log.line_of(row)}; });
  if (read.tests.empty()) {
    ++importer_.summary().without_verdicts;
  } else if (read.base.empty() && read.head.empty()) {
    skip("its log does not say which commit it checked out");
    read.tests.clear();
  }
  importer_.add(std::move(read));
  importer_.remember(job.id);  // It may have read the same as the record that an older release made.
  return true;
}

void JobFetcher::fail_listing(const ApiError& error) const {
  const std::string message = fmt::format("cannot list the jobs of {}: {}", query_.project, error.what());
  if (error.status / 100 == 4)
    throw InputError(message + "; check the names, and that the token may read them");
  throw std::runtime_error(message);
}

}  // namespace evalbisect
