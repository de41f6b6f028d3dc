#include <fmt/format.h>

#include <set>

#include "base/git.h"
#include "ci/services/service_import.h"

namespace evalbisect {
namespace {

// A cancelled job may have finished some tests first.
bool has_buildkite_log(const Json& job) {
  const std::string state = json_string(job, "state");
  return json_string(job, "type") == "script" &&
         (state == "passed" || state == "failed" || state == "timed_out" ||
          (state == "canceled" && !json_string(job, "started_at").empty()));
}

CiJob describe_buildkite_job(const Json& build, const Json& job) {
  const std::string name =
      json_string(job, "name").empty() ? json_string(job, "step_key") : json_string(job, "name");
  const std::string commit = json_string(build, "commit");  // It may still read "HEAD".
  return {.id = JobId().field("buildkite").field(json_text(job, "id")).value(),
          .name = fmt::format("build {} ({})", json_text(build, "number"), name),
          .config = name,
          .may_be_shard = true,
          .head = is_commit_hash(commit) ? commit : "",
          .pull_request = json_text(build, "pull_request.id"),
          .runner = json_string(job, "agent.name"),
          .machine = json_string(job, "agent.hostname"),
          .date = json_string(job, "started_at"),
          .url = json_string(job, "web_url")};
}

}  // namespace

void import_buildkite(Importer& importer, const ServiceQuery& query) {
  const auto [organisation, pipeline] = split_project(query.project, "ORGANISATION/PIPELINE");
  const std::string builds = fmt::format("/organizations/{}/pipelines/{}/builds", organisation, pipeline);
  ApiClient api(query.api_url, query.token, "BUILDKITE_API_TOKEN", {}, query.max_wait);
  JobFetcher fetcher(importer, api, query);
  std::string path = builds + "?per_page=100&include_retried_jobs=true&exclude_pipeline=true&created_from=" +
                     url_escape(format_utc(query.since));
  if (!query.branch.empty()) path += "&branch=" + url_escape(query.branch);
  std::set<uint64_t> seen;  // New builds shift the pages.
  const auto import_page = [&](const Json& page) {
    if (!page.is_array()) throw ApiError(200, "the reply is not a list of builds");
    for (const Json& build : page) {
      for (const Json& job : json_at(build, "jobs")) {
        const CiJob known = describe_buildkite_job(build, job);
        if (!has_buildkite_log(job) || !fetcher.wants(known.config) || !seen.insert(known.id).second)
          continue;
        fetcher.fetch(known,
                      fmt::format("{}/{}/jobs/{}/log.txt", builds, url_escape(json_text(build, "number")),
                                  url_escape(json_text(job, "id"))));
      }
    }
    return true;
  };
  try {
    api.pages(path, import_page);
  } catch (const ApiError& error) {
    fetcher.fail_listing(error);
  }
}

}  // namespace evalbisect
