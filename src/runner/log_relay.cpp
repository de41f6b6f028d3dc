#include "runner/log_relay.h"

#include <poll.h>

#include <algorithm>

#include "base/clock.h"
#include "base/secrets.h"

namespace evalbisect {

StreamRedactor::StreamRedactor() : secrets_(registered_secrets()) {}

std::string StreamRedactor::feed(std::string_view data) {
  held_ += data;
  const auto starts_secret = [&](size_t at) {
    const std::string_view tail = std::string_view(held_).substr(at);
    return std::ranges::any_of(
        secrets_, [&](const std::string& s) { return s.size() > tail.size() && s.starts_with(tail); });
  };
  size_t cut = held_.size() - std::min(held_.size(), secrets_.empty() ? 0 : secrets_[0].size());
  while (cut < held_.size() && !starts_secret(cut)) ++cut;
  // Never cut through a whole secret, whose end may look like the start of another.
  for (size_t before = std::string::npos; before != cut && cut < held_.size();) {
    before = cut;
    for (const std::string& secret : secrets_) {
      cut = std::min(cut, held_.find(secret, cut - std::min(cut, secret.size() - 1)));
    }
  }
  std::string ready = redact(std::string_view(held_).substr(0, cut));
  held_.erase(0, cut);
  return ready;
}

std::string StreamRedactor::finish() { return redact(std::exchange(held_, {})); }

LogRelay::LogRelay(Fd source, int sink) : source_(std::move(source)), sink_(sink) {
  set_nonblocking(source_.get());
}

void LogRelay::pump() {
  // Bounded, so that a child that never stops writing cannot keep the supervisor from its other work.
  for (int blocks = 0; source_ && blocks < 64; ++blocks) {
    const auto block = read_some(source_.get());
    if (!block) return;
    if (block->empty()) source_.close();
    const std::string text = source_ ? redactor_.feed(*block) : redactor_.finish();
    tail_ += text;
    tail_.erase(0, tail_.size() - std::min<size_t>(tail_.size(), 1024));
    try {
      write_all(sink_, text, "the log");
      bytes_ += text.size();
    } catch (const std::system_error&) {
      continue;
    }
  }
}

void LogRelay::drain(double seconds) {
  for (const double deadline = now() + seconds; source_ && now() < deadline; pump()) {
    pollfd watched{source_.get(), POLLIN, 0};
    poll(&watched, 1, 5);
  }
}

}  // namespace evalbisect
