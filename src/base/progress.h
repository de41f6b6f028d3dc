#pragma once

#include <string>
#include <string_view>
#include <vector>

// What a command tells the user while it works, on standard error. Safe to call from any thread. All text is
// redacted and made printable here.
namespace evalbisect {

void say(std::string_view line);
void warn(std::string_view line);  // Each distinct warning is printed once.
std::vector<std::string> warnings_given();

// A line that the next one supersedes. A terminal redraws it in place; a log gets one every 15 seconds.
void show_status(std::string_view line);
void clear_status();
void mute_thread_status();  // For a worker, when another thread shows the whole picture.

// Text as it may go to a console: redacted, printable, and with nothing that CI would take for a command.
std::string console_text(std::string_view text);

}  // namespace evalbisect
