#include "base/interrupt.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>

#include "base/clock.h"
#include "base/files.h"

namespace evalbisect {
namespace {

std::atomic<int> caught_signal{0};
std::atomic<int> wake_read{-1};
std::atomic<int> wake_write{-1};
thread_local std::stop_token thread_stop;
thread_local double thread_deadline = HUGE_VAL;

void on_signal(int signal) {
  int none = 0;
  if (caught_signal.compare_exchange_strong(none, signal)) {
    [[maybe_unused]] const ssize_t written = write(wake_write, "x", 1);
  }
}

}  // namespace

void catch_signals() {
  static const Pipe wake;
  wake_read = wake.read.get();
  wake_write = wake.write.get();
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // Respects nohup.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

int interrupt_signal() { return caught_signal; }
int interrupt_fd() { return wake_read; }

void throw_if_interrupted() {
  if (caught_signal != 0 || thread_stop.stop_requested() || Deadline::passed()) throw Interrupted();
}

void stop_thread_with(std::stop_token token) { thread_stop = std::move(token); }

Deadline::Deadline(double when) : outer_(std::exchange(thread_deadline, when)) {}
Deadline::~Deadline() { thread_deadline = outer_; }
bool Deadline::passed() { return now() >= thread_deadline; }

void pause_for(double seconds) {
  const double end = now() + seconds;
  do {
    pollfd wake{wake_read, POLLIN, 0};
    poll(&wake, 1, static_cast<int>(std::ceil(std::clamp(end - now(), 0.0, 0.5) * 1000)));
    throw_if_interrupted();
  } while (now() < end);
}

}  // namespace evalbisect
