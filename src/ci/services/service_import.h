#pragma once

#include <cstdint>
#include <string>

#include "ci/importer.h"
#include "ci/services/api_client.h"

namespace evalbisect {

// Which jobs to fetch from a CI service. Empty filters match all.
struct ServiceQuery {
  std::string project;  // "owner/repository" or "organisation/pipeline".
  std::string api_url, token;
  int64_t since = 0;  // Seconds since 1970.
  double max_wait = 900;
  std::string branch;
  std::string job;              // A part of the job's name, in any case.
  std::string workflow, event;  // GitHub only.
};

// Each fetches the logs of the finished jobs that the store lacks. A job that cannot be read is reported to
// the importer; other errors are as for ApiClient.
void import_github(Importer& importer, const ServiceQuery& query);
void import_buildkite(Importer& importer, const ServiceQuery& query);

// "2026-10-01", "2026-10-01T08:00:00Z" or an age such as "14d", in seconds since 1970. Throws InputError.
int64_t parse_since(const std::string& text);
std::string format_utc(int64_t seconds);

// What the two services' importers share.
class JobFetcher {
 public:
  JobFetcher(Importer& importer, ApiClient& api, const ServiceQuery& query)
      : importer_(importer), api_(api), query_(query) {}

  bool wants(const std::string& job_name) const;

  // Adds `job` with what its log says, unless the store has it. False if a later import should try again.
  bool fetch(const CiJob& job, const std::string& log_path, const std::string& repository = "");

  // Throws the error that a failed listing of the project deserves.
  [[noreturn]] void fail_listing(const ApiError& error) const;

 private:
  Importer& importer_;
  ApiClient& api_;
  const ServiceQuery& query_;
  int failures_in_a_row_ = 0;
};

// The two parts of a query's project, escaped. Throws InputError, with `form` as the example.
std::pair<std::string, std::string> split_project(const std::string& project, std::string_view form);

// A string or a number, as text. Ids exceed what a double holds exactly.
std::string json_text(const Json& value, std::string_view path);

}  // namespace evalbisect
