#include "base/web.h"

#include <fmt/format.h>

#include "base/environment.h"
#include "base/git.h"
#include "base/pattern.h"

namespace evalbisect {

bool is_web_address(std::string_view text) {
  static const Pattern address(R"(^(?i:https?)://[\w.:\[\]-]+(?:[/?#][^\pC\pZ"<>\\]*)?$)");
  return address.found_in(text);
}

std::string remote_web_address(std::string_view remote) {
  static const std::string path = R"(/*([\w.~%/-]+?)(?:\.git)?/*(?:[?#][^@]*)?$)";
  static const Pattern over_http(R"(^(https?://)(?:[^/]*@)?([\w.-]+(?::\d+)?)/)" + path);
  static const Pattern over_ssh(R"(^(?:ssh|git|git\+ssh)://(?:[^/]*@)?([\w-]+\.[\w.-]+)(?::\d+)?/)" + path);
  static const Pattern as_scp(R"(^(?:[^/:]*@)?([\w-]+\.[\w.-]+):)" +
                              path);  // A host with no dot is an alias.
  if (const auto parts = over_http.find(remote))
    return fmt::format("{}{}/{}", parts->at(1), parts->at(2), parts->at(3));
  const auto parts = contains(remote, "://") ? over_ssh.find(remote) : as_scp.find(remote);
  return parts ? fmt::format("https://{}/{}", parts->at(1), parts->at(2)) : "";
}

std::string clone_web_address(const fs::path& clone) {
  const auto repo = clone.empty() ? nullptr : try_repository(clone);
  if (!repo) return "";
  const std::string upstream = remote_web_address(repo->remote_url("upstream"));
  return upstream.empty() ? remote_web_address(repo->remote_url("origin")) : upstream;
}

std::string ci_job_address() {
  const auto optional_part = [](const char* before, const char* name) {
    return env_value(name).empty() ? "" : before + env_value(name);
  };
  const std::string github =
      fmt::format("{}/{}/actions/runs/{}{}", env_value("GITHUB_SERVER_URL"), env_value("GITHUB_REPOSITORY"),
                  env_value("GITHUB_RUN_ID"), optional_part("/attempts/", "GITHUB_RUN_ATTEMPT"));
  for (const std::string& address :
       {env_value("BUILDKITE_BUILD_URL") + optional_part("#", "BUILDKITE_JOB_ID"),
        env_value("GITHUB_RUN_ID").empty() ? "" : github, env_value("CI_JOB_URL"), env_value("BUILD_URL")}) {
    if (is_web_address(address)) return address;
  }
  return "";
}

std::optional<int> pull_request_number(const std::string& subject) {
  static const Pattern number(R"(\(#(\d{1,9})\)\s*$|^Merge pull request #(\d{1,9}))");
  const auto match = number.find(subject);
  return match ? parse_int((*match)[(*match)[1].empty() ? 2 : 1]) : std::nullopt;
}

}  // namespace evalbisect
