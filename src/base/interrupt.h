#pragma once

#include <exception>
#include <stop_token>

namespace evalbisect {

// Thrown by whatever waits, once the user has asked to stop. Destructors then tear everything down.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

// Turns SIGINT, SIGTERM and SIGHUP into the state below, and ignores SIGPIPE and SIGXFSZ so that a failed
// write is an error rather than a death.
void catch_signals();

int interrupt_signal();  // The first signal caught, or 0.
int interrupt_fd();      // Readable for good once a signal is caught; -1 before catch_signals().
void throw_if_interrupted();

// From now on, a request to this token interrupts the calling thread as a signal would.
void stop_thread_with(std::stop_token token);

// While it lives, the calling thread is also interrupted from this moment of now() on.
class Deadline {
 public:
  explicit Deadline(double when);
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;
  ~Deadline();

  static bool passed();

 private:
  double outer_;
};

// Sleeps. Throws Interrupted.
void pause_for(double seconds);

}  // namespace evalbisect
