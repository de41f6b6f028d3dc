#include "report/formats/html_links.h"

#include <fmt/format.h>

#include <cctype>

#include "base/git.h"
#include "base/secrets.h"
#include "base/web.h"
#include "report/formats/html.h"

namespace evalbisect {
namespace {

// With no colon left, a path cannot pass for a scheme.
std::string percent_encoded(std::string_view path) {
  std::string out;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = std::isalnum(byte) != 0 || contains("/.-_", {&c, 1});
    out += plain ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return out;
}

}  // namespace

Link Link::to_web(std::string text, const std::string& address) {
  return {std::move(text), is_web_address(address) ? address : ""};
}

Link Link::to_file(std::string text, const std::filesystem::path& relative) {
  return {std::move(text), percent_encoded(redact(relative.relative_path().string()))};
}

Link Link::to_anchor(std::string text, const std::string& id) {
  return {std::move(text), "#" + percent_encoded(id)};
}

std::string Link::html() const {
  if (address_.empty()) return "<span>" + html_text(text_) + "</span>";
  return fmt::format(R"(<a href="{}">{}</a>)", html_text(address_), html_text(text_));
}

Link commit_link(const std::string& repo, const std::string& commit, const std::string& label) {
  return Link::to_web(label + short_commit(commit), is_commit_hash(commit) ? repo + "/commit/" + commit : "");
}

Links pull_request_links(const std::string& repo, const std::string& subject) {
  const std::optional<int> number = pull_request_number(subject);
  if (!number || !is_web_address(repo)) return {};
  return {Link::to_web(fmt::format("pull request #{}", *number), fmt::format("{}/pull/{}", repo, *number))};
}

Links run_links(const Run& run, const Run* last_pass) {
  Links links;
  const auto add = [&](const char* text, const std::string& address) {
    if (is_web_address(address)) links.push_back(Link::to_web(text, address));
  };
  if (run.base) links.push_back(commit_link(run.links.repo, *run.base, "commit "));
  const std::string before = last_pass != nullptr ? last_pass->base.value_or("") : "";
  const std::string after = run.base.value_or("");
  if (run.exit_code() == kExitFault && before != after && is_commit_hash(before) && is_commit_hash(after))
    add("commits since the last pass", fmt::format("{}/compare/{}...{}", run.links.repo, before, after));
  add("CI job", run.links.ci_job);
  if (run.quarantine) add("known issue", run.quarantine->link);
  return links;
}

std::string html_links(std::span<const Link> links) {
  std::string out;
  for (const Link& link : links) out += link.html() + " ";
  return out.empty() ? "" : R"(<p class="links">)" + out + "</p>\n";
}

}  // namespace evalbisect
