#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "cli/commands.h"
#include "cli/git_bisect.h"
#include "cli/output.h"
#include "model/outcome.h"
#include "runner/fleet.h"

namespace evalbisect {
namespace {

// A script that asked for JSON gets its one object even when the command ends in an error.
int fail(const Strings& words, const std::string& error, const Json& outcome, int code) {
  const std::string message = redact_message(error);
  say("error: " + message);
  if (std::ranges::find(words, "--json") != words.end()) {
    print_json({{"outcome", outcome}, {"reason", message}, {"error", message}});
  }
  return code;
}

int run_command_line(const Strings& words) {
  try {
    catch_signals();
    register_environment();
    register_settings(words);
    const FleetScope fleets;
    const int code = Arguments::parse(words, "Score an LLM inference engine on GSM8K, and find what broke it",
                                      EVALBISECT_VERSION, add_commands)();
    return interrupt_signal() != 0 ? kExitSignalBase + interrupt_signal() : code;
  } catch (const InputError& error) {
    return fail(words, error.what(), nullptr, kExitUsage);
  } catch (const Interrupted& error) {
    return fail(words, error.what(), "interrupted", kExitSignalBase + interrupt_signal());
  } catch (const std::exception& error) {
    return fail(words, error.what(), "infrastructure", kExitNoVerdict);
  }
}

int run_program(int argc, char** argv) {
  const Strings words(argv + 1, argv + argc);
  const int code = run_command_line(words);
  if (code != kExitUsage || !may_be_under_git_bisect(words)) return code;
  say("Exiting with 128 rather than 2, which `git bisect run` would take for a bad commit.");
  return kExitAbortGitBisect;
}

}  // namespace
}  // namespace evalbisect

int main(int argc, char** argv) {
  try {
    return evalbisect::run_program(argc, argv);
  } catch (const std::exception&) {
    return evalbisect::kExitNoVerdict;  // Not even the error could be printed.
  }
}
