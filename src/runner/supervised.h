#pragma once

#include <optional>
#include <string>

#include "runner/process_spec.h"
#include "runner/process_table.h"

namespace evalbisect {

// How a supervised command came to an end.
struct Ending {
  enum class Cause {
    kExited,       // By itself; see `status`.
    kUnstartable,  // Its program is missing or cannot be executed.
    kRunner,       // The machine's fault: a busy port, or a lost supervisor.
  };

  Cause cause = Cause::kExited;
  ExitStatus status;
  std::string reason;  // Follows the command's name: "exited with status 1".
};

// A command running under a supervisor. Destroying this, or the death of this process, ends it and everything
// that it started.
class Supervised {
 public:
  // Appends the command's output to `log`.
  Supervised(const ProcessSpec& spec, const fs::path& log);
  Supervised(const Supervised&) = delete;
  Supervised& operator=(const Supervised&) = delete;
  ~Supervised();

  // Readable when there is news for ending(); -1 if there can be no more.
  int fd() const { return events_.get(); }

  // Nothing while it runs. Does not wait.
  const std::optional<Ending>& ending();

  // Waits up to `seconds` for the end. Throws Interrupted.
  const std::optional<Ending>& wait(double seconds);

  // Who holds its HTTP port. Throws Interrupted.
  Listener listener();

  // Starts the teardown without waiting for it, so that several commands can stop side by side.
  void request_stop() { control_.close(); }

 private:
  void read_events(double seconds);
  void on_event(std::string_view line);

  pid_t supervisor_ = 0;
  Fd control_, events_;
  LineSplitter lines_;
  std::optional<Ending> ending_;
  std::optional<Listener> listener_;
};

}  // namespace evalbisect
