#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "base/http.h"
#include "base/json.h"

namespace evalbisect {

// One request failed for good. Others may still succeed.
class ApiError : public std::runtime_error {
 public:
  ApiError(int code, const std::string& message) : std::runtime_error(message), status(code) {}
  int status;  // 0 if no whole reply came.
};

// GET requests to GitHub's or Buildkite's API, one at a time. It follows redirects, waits out rate limits and
// retries faults. The token goes only to the scheme, host and port of the root.
//
// Besides ApiError, it throws InputError if the token is refused, and std::runtime_error if a rate limit
// would take longer than `max_wait` seconds to pass.
class ApiClient {
 public:
  ApiClient(std::string root, const std::string& token, std::string token_variable, Strings headers,
            double max_wait);

  // Calls `on_page` with each page of a list, until it returns false.
  void pages(const std::string& path, const std::function<bool(const Json&)>& on_page);

  // Calls `restart` before each attempt, and `sink` with the pieces of the body.
  void download(const std::string& path, const std::function<void()>& restart,
                const std::function<void(std::string_view)>& sink);

 private:
  HttpResponse get(HttpRequest request, const std::function<void()>& restart);
  HttpResponse follow(HttpRequest request, bool& at_root);
  void wait_for_limit(double seconds) const;

  std::string root_, token_, token_variable_;
  Strings headers_;
  double max_wait_;
  HttpLoop loop_;  // Keeps connections open between requests.
};

// Escapes a text for a URL's path segment or query.
std::string url_escape(std::string_view text);

}  // namespace evalbisect
