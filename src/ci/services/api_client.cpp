#include "ci/services/api_client.h"

#include <fmt/format.h>

#include <cmath>
#include <ctime>
#include <set>

#include "base/interrupt.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "base/secrets.h"

namespace evalbisect {
namespace {

constexpr int kApiAttempts = 4, kApiLimitWaits = 6, kApiRedirects = 5;
constexpr size_t kMaxApiPageBytes = size_t{256} << 20, kMaxApiLogBytes = size_t{4} << 30;

// "https://host:port", spelled as the URL spells it: a doubt then withholds the token.
std::string url_origin(const std::string& url) {
  const size_t scheme = url.find("://");
  return scheme == std::string::npos ? "" : lower(url.substr(0, url.find_first_of("/?#", scheme + 3)));
}

std::string resolve_url(const std::string& from, const std::string& target) {
  if (target.starts_with("http://") || target.starts_with("https://")) return target;
  if (target.starts_with("//")) return from.substr(0, from.find("//")) + target;
  if (target.starts_with('/')) return url_origin(from) + target;
  const std::string path = from.substr(0, from.find('?'));
  return (target.starts_with('?') ? path : path.substr(0, path.rfind('/') + 1)) + target;
}

std::string header_of(const HttpResponse& response, const std::string& name) {
  const auto found = response.headers.find(name);
  return found == response.headers.end() ? "" : found->second;
}

// How long a reply says to wait, if it is about a rate limit. GitHub's reset is a time, Buildkite's a
// duration.
std::optional<double> rate_limit_wait(const HttpResponse& response, int earlier_waits) {
  if (response.status != 403 && response.status != 429) return std::nullopt;
  const auto number = [&](const std::string& name) { return parse_double(header_of(response, name)); };
  if (const auto seconds = number("retry-after")) return seconds;
  if (const auto reset = number("x-ratelimit-reset"); reset && number("x-ratelimit-remaining") == 0) {
    return std::max(*reset - static_cast<double>(std::time(nullptr)), 0.0) + 1;
  }
  if (const auto seconds = json_number(try_parse_json(response.body).value_or(Json()), "reset"))
    return seconds;
  for (const std::string prefix : {"ratelimit-user-", "ratelimit-"}) {
    if (number(prefix + "remaining") == 0 && number(prefix + "reset")) return number(prefix + "reset");
  }
  if (response.status == 403 && !contains(lower(response.body), "rate limit")) return std::nullopt;
  return 60 * std::pow(2, earlier_waits);
}

}  // namespace

std::string url_escape(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : text) {
    const bool plain = std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
    escaped += plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return escaped;
}

ApiClient::ApiClient(std::string root, const std::string& token, std::string token_variable, Strings headers,
                     double max_wait)
    : root_(std::move(root)),
      token_(trim(token)),
      token_variable_(std::move(token_variable)),
      headers_(std::move(headers)),
      max_wait_(max_wait) {
  static const Pattern secure(R"(^https://[^/@]+$|^http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$)");
  while (root_.ends_with('/')) root_.pop_back();
  register_secret(token_);
  if (!secure.found_in(url_origin(root_))) {
    throw InputError(fmt::format(
        "the API's address must start with https://, or be on this machine; '{}' is neither", root_));
  }
}

void ApiClient::wait_for_limit(double seconds) const {
  if (seconds > max_wait_) {
    throw std::runtime_error(
        fmt::format("the API's rate limit lifts in {}, which is beyond --max-wait; what was fetched is "
                    "kept, so run this again then",
                    format_duration(std::min(seconds, 1e9))));
  }
  say(fmt::format("waiting {} for the API's rate limit", format_duration(std::max(seconds, 0.0))));
  pause_for(std::max(seconds, 0.0));
}

// libcurl could follow redirects itself, but older releases hand the token on to another port of the same
// host.
HttpResponse ApiClient::follow(HttpRequest request, bool& at_root) {
  for (int hop = 0; hop <= kApiRedirects; ++hop) {
    at_root = url_origin(request.url) == url_origin(root_);
    request.headers = at_root ? headers_ : Strings();
    if (at_root && !token_.empty()) request.headers.push_back("Authorization: Bearer " + token_);
    HttpResponse response;
    loop_.start(request, [&](HttpResponse done) { response = std::move(done); });
    while (loop_.in_flight() > 0) loop_.poll(1);
    const std::string location = header_of(response, "location");
    if (response.status / 100 != 3 || location.empty()) return response;
    request.url = resolve_url(request.url, location);
  }
  throw ApiError(0, "too many redirects");
}

HttpResponse ApiClient::get(HttpRequest request, const std::function<void()>& restart) {
  request.use_proxy = true;
  for (int faults = 0, waits = 0;;) {
    restart();
    bool at_root = true;
    HttpResponse response = follow(request, at_root);  // From the start: a signed address soon expires.
    if (response.ok()) return response;
    if (at_root && response.status == 401) {
      throw InputError(fmt::format("the API {}; set {} ({})",
                                   token_.empty() ? "needs a token" : "refused the token", token_variable_,
                                   response.describe()));
    }
    const bool cut = response.failure == HttpResponse::Failure::kConnection ||
                     response.failure == HttpResponse::Failure::kTimeout;
    const bool passing =
        cut || response.status >= 500 || response.status == 408 || (!at_root && response.status == 403);
    if (const auto seconds =
            at_root || response.status == 429 ? rate_limit_wait(response, waits) : std::nullopt) {
      if (++waits > kApiLimitWaits)
        throw std::runtime_error("the API's rate limit does not lift; what was fetched is kept");
      wait_for_limit(*seconds);
    } else if (passing && ++faults < kApiAttempts) {
      pause_for(std::clamp(
          parse_double(header_of(response, "retry-after")).value_or(0.5 * (1 << (faults - 1))), 0.0, 60.0));
    } else {
      if (!at_root) response.body.clear();  // It may quote the signed address.
      throw ApiError(response.failure == HttpResponse::Failure::kNone ? response.status : 0,
                     response.describe());
    }
  }
}

void ApiClient::pages(const std::string& path, const std::function<bool(const Json&)>& on_page) {
  static const Pattern next(R"re(<([^>]+)>\s*;\s*rel="?next\b)re");
  std::set<std::string> visited;
  for (std::string url = root_ + path; visited.insert(url).second;) {
    const HttpResponse response = get({.url = url, .timeout = 120, .max_bytes = kMaxApiPageBytes}, [] {});
    const auto page = try_parse_json(response.body);
    if (!page) throw ApiError(response.status, "the reply is not JSON");
    const std::string links = header_of(response, "link");
    const auto link = next.find(links);
    if (!on_page(*page) || !link) return;
    url = resolve_url(url, std::string((*link)[1]));
  }
}

void ApiClient::download(const std::string& path, const std::function<void()>& restart,
                         const std::function<void(std::string_view)>& sink) {
  // An abandoned transfer would stay in the loop, so a sink's error waits until the transfer ends.
  std::optional<std::string> refusal;
  const auto guarded = [&](std::string_view data) {
    try {
      if (!refusal) sink(data);
    } catch (const InputError& error) {
      refusal = error.what();
    }
  };
  get({.url = root_ + path, .timeout = 900, .max_bytes = kMaxApiLogBytes, .sink = guarded}, restart);
  if (refusal) throw ApiError(200, *refusal);
}

}  // namespace evalbisect
