#include "runner/supervised.h"

#include <fcntl.h>
#include <poll.h>

#include <csignal>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "runner/lease.h"

namespace evalbisect {

Supervised::Supervised(const ProcessSpec& spec, const fs::path& log) {
  Pipe control;
  Pipe events;
  const Fd log_file = open_file(log, O_WRONLY | O_CREAT | O_APPEND);
  supervisor_ = spawn({{self_path(), "supervise"}}, {control.read.get(), events.write.get(), log_file.get()});
  control.read.close();
  control_ = std::move(control.write);
  events_ = std::move(events.read);
  set_nonblocking(events_.get());
  write_all(control_.get(),
            dump_json({{"spec", spec_to_json(spec)}, {"secrets", registered_secrets()}}) + "\n",
            "to a supervisor");
}

Supervised::~Supervised() {
  request_stop();
  try {
    for (const double deadline = now() + 90; events_ && now() < deadline;) read_events(1);
    if (events_) kill(supervisor_, SIGKILL);
    const auto status = wait_for_exit(supervisor_, 5);
    if (!status || !status->ok()) sweep_abandoned_leases();
  } catch (const std::exception& error) {
    warn(std::string("could not finish cleaning up: ") + error.what());
  }
}

const std::optional<Ending>& Supervised::ending() {
  read_events(0);
  return ending_;
}

const std::optional<Ending>& Supervised::wait(double seconds) {
  for (const double deadline = now() + seconds; !ending() && now() < deadline; throw_if_interrupted()) {
    read_events(std::min(0.1, deadline - now()));
  }
  return ending_;
}

Listener Supervised::listener() {
  if (ending()) return Listener::kNone;
  listener_.reset();
  write_all(control_.get(), "{\"ask\":\"listener\"}\n", "to a supervisor");
  for (const double deadline = now() + 60; !listener_ && events_ && now() < deadline;
       throw_if_interrupted()) {
    read_events(0.1);
  }
  return listener_.value_or(Listener::kNone);
}

void Supervised::read_events(double seconds) {
  pollfd watched{events_.get(), POLLIN, 0};
  if (!events_ || poll(&watched, 1, static_cast<int>(std::max(0.0, seconds) * 1000)) <= 0) return;
  const auto block = read_some(events_.get());
  if (!block) return;
  lines_.feed(*block, [this](std::string_view line) { on_event(line); });
  if (!block->empty()) return;
  events_.close();
  if (!ending_) ending_ = {.cause = Ending::Cause::kRunner, .reason = "lost its supervisor"};
}

void Supervised::on_event(std::string_view line) {
  const Json event = try_parse_json(line).value_or(Json());
  const std::string kind = json_string(event, "event");
  if (kind == "listener") {
    const std::string owner = json_string(event, "owner");
    listener_ = owner == "ours" ? Listener::kOurs : owner == "foreign" ? Listener::kForeign : Listener::kNone;
  } else if (kind == "survivors") {
    warn("these processes outlived SIGKILL, so a driver may be stuck: " + dump_json(json_at(event, "pids")));
  } else if (ending_) {
    return;
  } else if (kind == "exited") {
    const ExitStatus status{event.value("code", 0), event.value("signal", 0)};
    ending_ = {Ending::Cause::kExited, status, status.describe()};
  } else if (kind == "unstartable" || kind == "refused") {
    ending_ = {.cause = kind == "refused" ? Ending::Cause::kRunner : Ending::Cause::kUnstartable,
               .reason = "could not run: " + json_string(event, "reason")};
  }
}

}  // namespace evalbisect
