#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "model/run.h"

namespace evalbisect {

// Words, and where they lead: to an http(s) page, to a place relative to the report, or nowhere.
class Link {
 public:
  static Link to_web(std::string text, const std::string& address);  // Any other address leads nowhere.
  static Link to_file(std::string text, const std::filesystem::path& relative);
  static Link to_anchor(std::string text, const std::string& id);

  const std::string& text() const { return text_; }
  const std::string& address() const { return address_; }
  std::string html() const;

 private:
  Link(std::string text, std::string address) : text_(std::move(text)), address_(std::move(address)) {}

  std::string text_, address_;
};

using Links = std::vector<Link>;

// `repo` is a repository's page, and may be empty.
Link commit_link(const std::string& repo, const std::string& commit, const std::string& label = "");
Links pull_request_links(const std::string& repo, const std::string& subject);  // One or none.

// Its commit, its CI job and the ticket of its quarantine; for a failure, the commits since `last_pass`.
Links run_links(const Run& run, const Run* last_pass = nullptr);

std::string html_links(std::span<const Link> links);  // On one line. Empty if there are none.

}  // namespace evalbisect
