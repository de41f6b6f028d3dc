#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

// Addresses of pages that a person may want to open. Nothing here is ever fetched.
namespace evalbisect {

// Whether a text is an http or https address with a host, and with no user, password or white space.
bool is_web_address(std::string_view text);

// A repository's page, from the address of a git remote: "git@github.com:a/b.git" gives
// "https://github.com/a/b". A user, password or query is dropped. Empty for a folder.
std::string remote_web_address(std::string_view remote);

// The same for a clone's remote `upstream`, else `origin`: a fork's commits cite upstream's pull requests.
std::string clone_web_address(const fs::path& clone);

// The page of the job that this process runs in, on Buildkite, GitHub Actions, GitLab or Jenkins; else empty.
std::string ci_job_address();

// From a commit's subject as GitHub writes it on merging.
std::optional<int> pull_request_number(const std::string& subject);

}  // namespace evalbisect
