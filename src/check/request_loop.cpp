#include "check/request_loop.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "base/clock.h"
#include "base/environment.h"

namespace evalbisect {
namespace {

constexpr size_t kSpareDescriptors = 64;

// The server's Retry-After, else 0.25 s doubling with each attempt.
double retry_delay(const HttpResponse& response, int attempts) {
  const auto header = response.headers.find("retry-after");
  const auto asked = header == response.headers.end() ? std::nullopt : parse_double(header->second);
  return asked ? std::clamp(*asked, 0.0, 60.0) : std::min(0.125 * std::pow(2, attempts), 10.0);
}

class RequestLoop {
 public:
  RequestLoop(const RequestBatch& batch, ServerWatch& servers)
      : batch_(batch), servers_(servers), watchdog_(batch.stall, servers) {}

  void run() {
    while (!stopped_ && (next_ < batch_.count || open_requests() > 0)) {
      if (http_.in_flight() == 0) watchdog_.reset();
      while (!waiting_.empty() && waiting_.begin()->first <= now()) {
        const auto [index, attempts] = waiting_.extract(waiting_.begin()).mapped();
        send(index, attempts + 1);
      }
      while (next_ < batch_.count && open_requests() < static_cast<size_t>(batch_.concurrency))
        send(next_++, 1);
      http_.poll(waiting_.empty() ? 0.1 : std::min(0.1, waiting_.begin()->first - now()), servers_.fds());
      servers_.check();
      if (!stopped_) watchdog_.check();
    }
  }

 private:
  // A request that waits for its retry keeps its place, so a failing server is not sent the whole dataset.
  size_t open_requests() const { return http_.in_flight() + waiting_.size(); }

  void send(size_t index, int attempt) {
    Delivery delivery{.index = index,
                      .sent = now() - start_,
                      .in_flight = static_cast<int>(http_.in_flight()) + 1,
                      .attempts = attempt};
    http_.start(batch_.request(index),
                [this, delivery](HttpResponse response) { receive(delivery, std::move(response)); });
  }

  void receive(Delivery delivery, HttpResponse response) {
    if (stopped_) return;
    if (response.failure != HttpResponse::Failure::kTimeout) watchdog_.reset();
    delivery.result = read_reply(response, batch_.token_budget);
    const auto* error = std::get_if<RequestError>(&delivery.result);
    if (error != nullptr && error->retryable && delivery.attempts <= batch_.retries) {
      waiting_.emplace(now() + retry_delay(response, delivery.attempts),
                       std::pair(delivery.index, delivery.attempts));
      return;
    }
    delivery.received = now() - start_;
    delivery.body = std::move(response.body);
    stopped_ = !batch_.deliver(std::move(delivery));
  }

  const RequestBatch& batch_;
  ServerWatch& servers_;
  Watchdog watchdog_;
  HttpLoop http_;
  std::multimap<double, std::pair<size_t, int>> waiting_;  // When to retry -> index, attempts so far.
  double start_ = now();
  size_t next_ = 0;
  bool stopped_ = false;
};

}  // namespace

Watchdog::Watchdog(double stall, ServerWatch& servers) : stall_(stall), servers_(servers) { reset(); }

void Watchdog::reset() {
  last_progress_ = last_look_ = now();
  seen_.reset();
}

void Watchdog::check() {
  // The servers are asked only during a silence, and once more before giving up.
  const bool overdue = now() - last_progress_ >= stall_;
  if (!overdue && now() - last_look_ < stall_ / 8) return;
  std::string state = servers_.progress();
  last_look_ = now();
  if (seen_ && *seen_ != state) {
    last_progress_ = now();
  } else if (overdue) {
    throw Stalled("no reply for " + format_duration(stall_));
  }
  seen_ = std::move(state);
}

void send_requests(const RequestBatch& batch, ServerWatch& servers) {
  // Running out of descriptors would look like the server refusing connections.
  const size_t wanted = std::min<size_t>(batch.concurrency, batch.count);
  if (const size_t limit = raise_open_file_limit(); wanted + kSpareDescriptors > limit) {
    throw std::runtime_error(
        fmt::format("{} requests in flight need more than this process's limit of {} open files; "
                    "raise `ulimit -n` or lower the concurrency",
                    wanted, limit));
  }
  RequestLoop(batch, servers).run();
}

}  // namespace evalbisect
