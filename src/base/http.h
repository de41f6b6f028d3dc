#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"

namespace evalbisect {

struct HttpRequest {
  std::string url;
  std::optional<std::string> body;  // With one, this is a POST of JSON.
  Strings headers;                  // "Name: value"
  double timeout = 30;              // Seconds for the whole exchange, counted from when it is sent.
  size_t max_bytes = size_t{16} << 20;
  bool follow_redirects = false;  // Only for requests that carry no credentials.
  bool use_proxy = false;         // Honour http_proxy and its kin, except for loopback. Not for engines.
  // If set, receives the body of a 2xx reply in pieces instead of HttpResponse::body.
  std::function<void(std::string_view)> sink;
};

struct HttpResponse {
  enum class Failure { kNone, kTimeout, kConnection, kTooLarge };

  int status = 0;
  std::map<std::string, std::string> headers;  // Names in lower case.
  std::string body;
  Failure failure = Failure::kNone;  // The exchange did not complete; `error` says why.
  std::string error;

  bool ok() const { return failure == Failure::kNone && status >= 200 && status < 300; }
  std::string describe() const;  // One line: the failure, or the status and the start of the body.
};

// Any number of requests in flight on one thread.
class HttpLoop {
 public:
  using Callback = std::function<void(HttpResponse)>;

  HttpLoop();
  ~HttpLoop();  // Abandons what is in flight, without calling back.

  void start(HttpRequest request, Callback done);

  // Makes progress and calls back for what finished. If nothing did, waits up to `seconds` for traffic or
  // for one of `fds` to be readable. Throws Interrupted, and whatever a callback or sink throws.
  void poll(double seconds, const std::vector<int>& fds = {});

  size_t in_flight() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// One request, waited for. Throws Interrupted.
HttpResponse fetch(HttpRequest request);

// "http://host:port", with brackets around an IPv6 address.
std::string http_url(const std::string& host, int port);

}  // namespace evalbisect
