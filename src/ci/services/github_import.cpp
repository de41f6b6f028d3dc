#include <fmt/format.h>

#include <ctime>
#include <set>

#include "base/git.h"
#include "base/progress.h"
#include "ci/services/service_import.h"

namespace evalbisect {
namespace {

class GithubImport {
 public:
  GithubImport(Importer& importer, const ServiceQuery& query)
      : importer_(importer),
        query_(query),
        api_(query.api_url, query.token, "GITHUB_TOKEN",
             {"Accept: application/vnd.github+json", "X-GitHub-Api-Version: 2022-11-28"}, query.max_wait),
        fetcher_(importer, api_, query) {
    const auto [owner, name] = split_project(query.project, "OWNER/REPOSITORY");
    actions_ = fmt::format("/repos/{}/{}/actions", owner, name);
  }

  void run() {
    try {
      list_runs(query_.since, std::time(nullptr) + 86400);  // The service's clock may be ahead.
    } catch (const ApiError& error) {
      fetcher_.fail_listing(error);
    }
    for (const Json& workflow_run : runs_) import_run(workflow_run);
  }

 private:
  static constexpr int kListCap = 1000;  // A filtered list ends here without saying so.

  // Lists everything before fetching any log, which leaves new runs little time to shift the pages.
  void list_runs(int64_t from, int64_t to) {
    std::string path = actions_ +
                       (query_.workflow.empty() ? "" : "/workflows/" + url_escape(query_.workflow)) +
                       "/runs?per_page=100&created=" + url_escape(format_utc(from) + ".." + format_utc(to));
    if (!query_.branch.empty()) path += "&branch=" + url_escape(query_.branch);
    if (!query_.event.empty()) path += "&event=" + url_escape(query_.event);
    double count = 0;
    api_.pages(path, [&](const Json& page) {
      if (!json_at(page, "workflow_runs").is_array()) throw ApiError(200, "the reply has no workflow_runs");
      for (const Json& listed : page["workflow_runs"]) keep_run(listed);
      count += static_cast<double>(page["workflow_runs"].size());
      if (from < to && json_number(page, "total_count") > kListCap) count = kListCap;
      return count < kListCap;
    });
    if (count < kListCap) return;
    if (from == to || ++splits_ > 2000)
      throw ApiError(200, "there are too many runs to list; narrow them with --workflow or --since");
    list_runs((from + to) / 2 + 1, to);
    list_runs(from, (from + to) / 2);
  }

  void keep_run(const Json& listed) {
    if (!listed_.insert(json_text(listed, "id")).second) return;
    Json& kept = runs_.emplace_back();
    for (const char* key : {"id", "run_attempt", "status", "event", "head_sha", "name", "path"})
      kept[key] = json_at(listed, key);
    show_status(fmt::format("listed {}", count_of(runs_.size(), "run")));
  }

  void import_run(const Json& workflow_run) {
    const std::string id = json_text(workflow_run, "id");
    // A re-run raises the attempt, and so is seen as new.
    const uint64_t mark = run_key(id).field(json_text(workflow_run, "run_attempt")).field(query_.job).value();
    if (importer_.has(mark)) {
      ++importer_.summary().known_runs;
      return;
    }
    bool whole = json_string(workflow_run, "status") == "completed";
    Json jobs = Json::array();
    try {
      api_.pages(fmt::format("{}/runs/{}/jobs?filter=all&per_page=100", actions_, url_escape(id)),
                 [&](const Json& page) {
                   if (!json_at(page, "jobs").is_array()) throw ApiError(200, "the reply has no jobs");
                   jobs.insert(jobs.end(), page["jobs"].begin(), page["jobs"].end());
                   return true;
                 });
    } catch (const ApiError& error) {
      importer_.skip(fmt::format("run {}: cannot list its jobs: {}", id, error.what()));
      whole = false;
    }
    std::set<std::tuple<std::string, std::string, std::string>> seen;
    for (const Json& job : jobs) {
      // A job that was not run again may be listed under the new attempt too, with a new id.
      const bool is_copy = !seen.emplace(json_string(job, "name"), json_string(job, "started_at"),
                                         json_string(job, "runner_name"))
                                .second;
      if (!is_copy) whole = import_job(workflow_run, job) && whole;
    }
    if (whole) importer_.remember(mark);
  }

  JobId run_key(const std::string& id) const {
    return JobId().field("github").field(lower(query_.project)).field(id);
  }

  bool import_job(const Json& workflow_run, const Json& job) {
    const std::string name = json_string(job, "name");
    const std::string conclusion = json_string(job, "conclusion");
    const std::string runner = json_string(job, "runner_name");
    if (!fetcher_.wants(name)) return true;
    if (json_string(job, "status") != "completed") return false;
    if (conclusion == "skipped" || (conclusion == "cancelled" && runner.empty())) return true;
    const std::string started = json_string(job, "started_at");
    CiJob known{.id = run_key(json_text(workflow_run, "id")).field(name).field(started).field(runner).value(),
                .name = fmt::format("job {} ({})", json_text(job, "id"), name),
                // A workflow's file keeps its name, while a run's own name may quote the pull request.
                .config = fs::path(split(json_string(workflow_run, "path"), '@')[0]).stem().string(),
                .may_be_shard = true,
                .runner = runner,
                .date = started,
                .url = json_string(job, "html_url")};
    known.config += (known.config.empty() ? "" : " / ") + name;
    // For a pull request only the log tells whether the head was merged, and onto what. The API's
    // pull_requests[].base.sha can be hours behind that.
    const std::string head = json_string(workflow_run, "head_sha");
    if (!json_string(workflow_run, "event").starts_with("pull_request") && is_commit_hash(head))
      known.head = head;
    return fetcher_.fetch(known, fmt::format("{}/jobs/{}/logs", actions_, url_escape(json_text(job, "id"))),
                          query_.project);
  }

  Importer& importer_;
  const ServiceQuery& query_;
  ApiClient api_;
  JobFetcher fetcher_;
  std::string actions_;
  std::set<std::string> listed_;
  std::vector<Json> runs_;
  int splits_ = 0;
};

}  // namespace

void import_github(Importer& importer, const ServiceQuery& query) { GithubImport(importer, query).run(); }

}  // namespace evalbisect
