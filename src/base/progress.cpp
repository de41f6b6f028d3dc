#include "base/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <set>

#include "base/clock.h"
#include "base/environment.h"
#include "base/secrets.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

struct Console {
  std::mutex mutex;
  bool terminal = isatty(STDERR_FILENO) != 0 && env_value("TERM") != "dumb" && env_value("CI").empty();
  bool status_shown = false;
  double last_output = now();
  std::set<std::string, std::less<>> warnings;

  void put(const std::string& text) {
    std::fputs(((std::exchange(status_shown, false) ? "\r\x1b[K" : "") + text).c_str(), stderr);
    last_output = now();
  }
};

thread_local bool status_muted = false;

Console& console() {
  static Console instance;
  return instance;
}

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

}  // namespace

std::string console_text(std::string_view text) {
  // GitHub's runner obeys "##[name]" anywhere in a line, and "::name" at its start after any white space.
  // Buildkite starts a section at "--- ", "+++ ", "~~~ " or "^^^ ".
  Strings lines = split(replace_all(redact(printable(text)), "##[", "## ["), '\n');
  for (std::string& line : lines) {
    if (const size_t at = line.find("::"); at != std::string::npos) {
      const auto is_ink = [](char c) {
        return c > ' ';
      };  // Not bytes of other scripts, which have spaces too.
      if (std::ranges::none_of(line.substr(0, at), is_ink)) line.insert(at + 1, " ");
    }
    for (const char* marker : {"--- ", "+++ ", "~~~ ", "^^^ "}) {
      if (line.starts_with(marker)) line.insert(0, " ");
    }
  }
  return join(lines, "\n");
}

void say(std::string_view line) {
  const std::scoped_lock lock(console().mutex);
  console().put(console_text(line) + "\n");
}

void warn(std::string_view line) {
  const std::scoped_lock lock(console().mutex);
  if (console().warnings.emplace(line).second)
    console().put("warning: " + console_text(redact_message(line)) + "\n");
}

std::vector<std::string> warnings_given() {
  const std::scoped_lock lock(console().mutex);
  Strings warnings;
  for (const std::string& line : console().warnings) warnings.push_back(redact_message(line));
  return warnings;
}

void mute_thread_status() { status_muted = true; }

void show_status(std::string_view line) {
  if (status_muted) return;
  Console& out = console();
  const std::scoped_lock lock(out.mutex);
  if (now() - out.last_output < (out.terminal ? 0.1 : 15)) return;
  const std::string text = console_text(line);
  out.put(out.terminal ? one_line(text, terminal_columns() - 1) : text + "\n");
  out.status_shown = out.terminal;
}

void clear_status() {
  const std::scoped_lock lock(console().mutex);
  if (console().status_shown) console().put("");
}

}  // namespace evalbisect
