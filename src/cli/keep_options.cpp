#include "cli/keep_options.h"

#include <cmath>

#include "base/clock.h"

namespace evalbisect {

void KeepArguments::declare(Arguments& arguments) {
  arguments.flag("--keep", until_signal, "Leave the stack up for debugging, until Ctrl-C")
      .option("--keep-for", "TIME", time, "The same, for at most this long");
}

std::optional<double> KeepArguments::seconds() const {
  if (!time.empty()) return parse_duration(time);
  return until_signal ? std::optional(HUGE_VAL) : std::nullopt;
}

}  // namespace evalbisect
