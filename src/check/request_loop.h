#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "check/wire.h"

namespace evalbisect {

// What the request loop knows of the servers behind an endpoint. The default knows nothing.
class ServerWatch {
 public:
  virtual ~ServerWatch() = default;

  virtual std::vector<int> fds() const { return {}; }  // Readable when check() has news.
  virtual void check() {}                              // Throws if the servers are gone.
  virtual std::string progress() { return ""; }        // Changes whenever the servers get work done.
};

// Requests were in flight for the whole stall time with no reply and no other sign of progress.
class Stalled : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Watchdog {
 public:
  Watchdog(double stall, ServerWatch& servers);

  void reset();  // A reply came, or nothing is in flight.
  void check();  // Throws Stalled.

 private:
  double stall_;
  ServerWatch& servers_;
  double last_progress_ = 0, last_look_ = 0;
  std::optional<std::string> seen_;
};

// The end of one request, after any retries.
struct Delivery {
  size_t index = 0;
  std::variant<Reply, RequestError> result;
  std::string body;               // Of a reply.
  double sent = 0, received = 0;  // The last attempt's, in seconds since the loop began.
  int in_flight = 0;
  int attempts = 0;
};

struct RequestBatch {
  size_t count = 0;
  std::function<HttpRequest(size_t index)> request;  // Called once per attempt.
  std::function<bool(Delivery)> deliver;             // In order of completion. False stops the loop.
  int concurrency = 1;
  int retries = 0;
  double stall = 300;
  int token_budget = 0;  // For read_reply().
};

// Sends the requests in order from one thread, and abandons those in flight when told to stop. Throws
// Stalled, Interrupted, and whatever `servers` or the batch throws.
void send_requests(const RequestBatch& batch, ServerWatch& servers);

}  // namespace evalbisect
