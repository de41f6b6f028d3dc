#include "runner/supervision/supervised.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "runner/supervision/lease.h"
#include "runner/supervision/wire.h"

namespace evalbisect {
namespace {

constexpr double kAnswerSeconds = 180;    // Covers connecting, or creating a Slurm step, and a slow helper.
constexpr double kTeardownSeconds = 150;  // Covers the supervisor's own limits.

Fd open_log(const fs::path& log) {
  return log.empty() ? Fd(memfd_create("log", MFD_CLOEXEC)) : open_file(log, O_RDWR | O_CREAT | O_APPEND);
}

}  // namespace

Supervised::Supervised(Host host, const fs::path& log)
    : host_(std::move(host)), log_(open_log(log)), silent_at_(now() + kAnswerSeconds) {
  Pipe control;
  Pipe events;
  child_ = spawn(host_.self({"supervise"}), {control.read.get(), events.write.get(), log_.get()});
  control.read.close();
  control_ = std::move(control.write);
  events_ = std::move(events.read);
  set_nonblocking(events_.get());
  std::error_code deleted;
  send({{"protocol", kSupervisorProtocol},
        {"secrets", export_secrets()},
        {"cwd", fs::current_path(deleted).string()},
        {"lost_after", host_.lost_after}});
  if (!host_.remote()) return;
  heart_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any asleep;
    const std::chrono::duration<double> interval(host_.lost_after / 6);
    do {
      send({{"ask", "beat"}});
    } while (!asleep.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); }));
  });
}

Supervised::Supervised(const ProcessSpec& spec, const fs::path& log, Host host)
    : Supervised(std::move(host), log) {
  start(spec);
}

Supervised::~Supervised() {
  request_stop();
  try {
    const double deadline = now() + kTeardownSeconds + gpu_wait_;
    while (events_ && now() < deadline) read_events(1);
    if (events_) give_up("did not stop");
    const auto status = wait_for_exit(child_, 30);
    if ((status && status->ok()) || !log_start_) return;
    if (!host_.remote()) {
      sweep_abandoned_leases();
    } else if (!lost_) {
      const Supervised sweeper(host_);  // Every supervisor begins with a sweep.
    }
  } catch (const std::exception& error) {
    warn(std::string("could not finish cleaning up: ") + error.what());
  }
}

void Supervised::send(const Json& message) {
  const std::scoped_lock lock(control_mutex_);
  try {
    if (control_) write_all(control_.get(), dump_json(message) + "\n", "to a supervisor");
  } catch (const std::system_error&) {
    return;  // It is gone, and the end of its events says so too.
  }
}

void Supervised::request_stop() {
  const std::scoped_lock lock(control_mutex_);
  control_.close();
}

std::optional<Json> Supervised::exchange(const Json& request, double seconds) {
  reply_.reset();
  send(request);
  for (const double deadline = now() + seconds; !reply_ && events_; throw_if_interrupted()) {
    read_events(0.1);
    if (!reply_ && now() > deadline) give_up("gave no answer for " + format_duration(seconds));
  }
  return reply_;
}

Json Supervised::ask(const std::string& question, Json arguments) {
  arguments["ask"] = question;
  if (question == "gpus") gpu_wait_ = json_number(arguments, "wait").value_or(0);
  const std::optional<Json> reply = exchange(arguments, kAnswerSeconds);
  if (!reply) throw std::runtime_error("evalbisect " + trouble_);
  if (reply->contains("error")) throw std::runtime_error(host_.label() + ": " + json_string(*reply, "error"));
  return reply->at("value");
}

CommandResult Supervised::run(const Strings& argv) {
  const Json result = ask("run", {{"argv", argv}});
  return {{result.value("code", 0), result.value("signal", 0)},
          json_string(result, "output"),
          json_string(result, "error")};
}

void Supervised::start(const ProcessSpec& spec) {
  log_start_ = log_size();
  send({{"ask", "start"}, {"spec", spec_to_json(spec)}, {"secrets", export_secrets()}});
}

const std::optional<Ending>& Supervised::ending() {
  read_events(0);
  if (host_.remote() && events_ && now() > silent_at_)
    give_up("was silent for " + format_duration(host_.lost_after));
  return ending_;
}

const std::optional<Ending>& Supervised::wait(double seconds) {
  for (const double deadline = now() + seconds; !ending() && now() < deadline; throw_if_interrupted()) {
    read_events(std::min(0.1, deadline - now()));
  }
  return ending_;
}

Listener Supervised::listener() {
  const std::optional<Json> reply = ending() ? std::nullopt : exchange({{"ask", "listener"}}, kAnswerSeconds);
  return reply && reply->contains("value") ? reply->at("value").get<Listener>() : Listener::kNone;
}

std::string Supervised::trouble() {
  if (trouble_.empty()) exchange({{"ask", "ping"}}, host_.remote() ? host_.lost_after : kAnswerSeconds);
  return trouble_;
}

size_t Supervised::log_size() const {
  struct stat info{};
  fstat(log_.get(), &info);
  return info.st_size;
}

std::string Supervised::output() const {
  const size_t size = log_size();
  std::string text(std::min(size, size_t{1} << 20), '\0');
  const ssize_t count = pread(log_.get(), text.data(), text.size(), static_cast<off_t>(size - text.size()));
  text.resize(std::max<ssize_t>(0, count));
  return text;
}

std::string Supervised::last_line() const {
  const std::string text(trim(output()));
  return text.substr(text.rfind('\n') + 1, 400);
}

// A transport carries the log apart from the events, which can overtake it.
void Supervised::wait_for_log(size_t bytes) const {
  for (const double deadline = now() + 2; log_size() < log_start_.value_or(0) + bytes && now() < deadline;)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

void Supervised::note_trouble(const std::string& reason) {
  if (trouble_.empty()) trouble_ = reason;
  if (!ending_) ending_ = {.cause = Ending::Cause::kRunner, .reason = reason};
}

// The supervisor, if it lives, stops by itself once it hears no more.
void Supervised::give_up(const std::string& reason) {
  kill(child_, SIGKILL);
  events_.close();
  lost_ = true;
  note_trouble(fmt::format("lost its supervisor on {}, which {}", host_.label(), reason));
}

void Supervised::read_events(double seconds) {
  pollfd watched{events_.get(), POLLIN, 0};
  if (!events_ || poll(&watched, 1, static_cast<int>(std::max(0.0, seconds) * 1000)) <= 0) return;
  const auto block = read_some(events_.get());
  if (!block) return;
  lines_.feed(*block, [this](std::string_view line) { on_event(line); });
  silent_at_ = now() + host_.lost_after;
  if (!block->empty()) return;
  events_.close();
  // Before the command starts, the log holds nothing but the transport's complaints.
  const std::string complaint = log_start_ ? "" : last_line();
  note_trouble(!host_.remote() ? "lost its supervisor"
               : log_start_    ? "lost its connection to " + host_.name
                               : fmt::format("could not be started on {}: {}", host_.name, complaint));
}

void Supervised::on_event(std::string_view line) {
  const Json event = try_parse_json(line).value_or(Json());
  const std::string kind = json_string(event, "event");
  const std::string reason = json_string(event, "reason");
  if (kind == "reply") {
    reply_ = event;
  } else if (kind == "warning") {
    warn(host_.remote() ? host_.name + ": " + reason : reason);
  } else if (kind == "refused") {
    note_trouble(fmt::format("could not run{}: {}", host_.remote() ? " on " + host_.name : "", reason));
  } else if (kind == "exited" && !ending_) {
    if (host_.remote()) wait_for_log(event.value("logged", size_t{0}));
    const ExitStatus status{event.value("code", 0), event.value("signal", 0)};
    ending_ = {Ending::Cause::kExited, status, status.describe()};
  } else if (kind == "unstartable" && !ending_) {
    ending_ = {.cause = Ending::Cause::kUnstartable, .reason = "could not run: " + reason};
  }
}

}  // namespace evalbisect
