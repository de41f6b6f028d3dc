#include "runner/supervision/log_relay.h"

#include <poll.h>

#include <algorithm>

#include "base/clock.h"
#include "base/secrets.h"

namespace evalbisect {

StreamRedactor::StreamRedactor() : secrets_(secrets_for_logs()) {}

std::string StreamRedactor::feed(std::string_view data) {
  constexpr size_t kLongestWord = 64 << 10;
  text_ += data;
  size_t cut = text_.find_last_of(" \t\r\n") + 1;
  if (text_.size() - cut > kLongestWord) cut = text_.size() - kLongestWord / 2;
  for (const std::string& secret : secrets_) {  // One may have a blank in it.
    for (size_t at = text_.size() - std::min(text_.size(), secret.size()); at < cut; ++at) {
      if (secret.starts_with(std::string_view(text_).substr(at))) cut = at;
    }
  }
  return release(cut);
}

std::string StreamRedactor::finish() { return release(text_.size()); }

std::string StreamRedactor::release(size_t cut) {
  constexpr size_t kContext = 128;
  if (cut <= released_) return "";
  const std::string_view text = text_;
  std::string ready = without_parts(text.substr(released_, cut - released_), find_in_log(text, secrets_));
  released_ = std::min(cut, kContext);
  text_.erase(0, cut - released_);
  return ready;
}

LogRelay::LogRelay(Fd source, int sink) : source_(std::move(source)), sink_(sink) {
  set_nonblocking(source_.get());
}

void LogRelay::pump() {
  // Bounded, so that a child that never stops writing cannot keep the supervisor from its other work.
  for (int blocks = 0; source_ && blocks < 64; ++blocks) {
    const auto block = read_some(source_.get());
    if (!block) return;
    if (block->empty()) source_.close();
    write(source_ ? redactor_.feed(*block) : redactor_.finish());
  }
}

void LogRelay::write(const std::string& text) {
  tail_ += text;
  tail_.erase(0, tail_.size() - std::min<size_t>(tail_.size(), 1024));
  try {
    write_all(sink_, text, "the log");
    bytes_ += text.size();
  } catch (const std::system_error&) {
    return;
  }
}

void LogRelay::drain(double seconds) {
  for (const double deadline = now() + seconds; source_ && now() < deadline; pump()) {
    pollfd watched{source_.get(), POLLIN, 0};
    poll(&watched, 1, 5);
  }
  write(redactor_.finish());
}

}  // namespace evalbisect
