#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/json.h"
#include "runner/providers/host.h"
#include "runner/supervision/process_spec.h"
#include "runner/supervision/process_table.h"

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

// A supervisor on some host, and the command that it runs. Destroying this, the death of this process, or the
// loss of the connection ends the command and everything that it started.
class Supervised {
 public:
  // With no command yet. Its output will be appended to `log`, or kept in memory.
  explicit Supervised(Host host, const fs::path& log = {});
  Supervised(const ProcessSpec& spec, const fs::path& log, Host host = {});
  Supervised(const Supervised&) = delete;
  Supervised& operator=(const Supervised&) = delete;
  ~Supervised();

  const Host& host() const { return host_; }

  // One of the questions in supervisor.cpp. Throws std::runtime_error, naming the host, and Interrupted.
  Json ask(const std::string& question, Json arguments = Json::object());

  // Runs a short helper there. Throws as ask() does.
  CommandResult run(const Strings& argv);

  void start(const ProcessSpec& spec);

  // Readable when there is news for ending(); -1 if there can be no more.
  int fd() const { return events_.get(); }

  // Nothing while it runs. Does not wait.
  const std::optional<Ending>& ending();

  // Waits up to `seconds` for the end. Throws Interrupted.
  const std::optional<Ending>& wait(double seconds);

  // Who holds its HTTP port. Throws Interrupted.
  Listener listener();

  // Makes sure that the supervisor still answers, and says what became of it if not. Throws Interrupted.
  std::string trouble();

  // The end of the log.
  std::string output() const;
  std::string last_line() const;

  // Starts the teardown without waiting for it, so that several commands can stop side by side.
  void request_stop();

 private:
  void send(const Json& message);
  std::optional<Json> exchange(const Json& request, double seconds);
  void read_events(double seconds);
  void on_event(std::string_view line);
  void note_trouble(const std::string& reason);
  void give_up(const std::string& reason);
  void wait_for_log(size_t bytes) const;
  size_t log_size() const;

  Host host_;
  Fd log_, control_, events_;
  std::mutex control_mutex_;
  pid_t child_ = 0;  // The supervisor, or its transport.
  LineSplitter lines_{size_t{64} << 20};
  std::optional<Ending> ending_;
  std::optional<Json> reply_;
  std::string trouble_;
  std::optional<size_t> log_start_;  // The log's size when the command was started.
  double silent_at_ = 0;             // When the supervisor counts as lost, unless it is heard from.
  double gpu_wait_ = 0;
  bool lost_ = false;
  std::jthread heart_;
};

}  // namespace evalbisect
