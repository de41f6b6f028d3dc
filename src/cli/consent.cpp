#include "cli/consent.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/files.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/text.h"

namespace evalbisect {

void ask_consent() {
  if (isatty(STDIN_FILENO) == 0)
    throw InputError("nothing was executed; if you trust these commands, pass --yes");
  say("Execute them? [y/N]");
  std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {interrupt_fd(), POLLIN, 0}}};
  while (watched[0].revents == 0) {
    poll(watched.data(), watched.size(), -1);
    throw_if_interrupted();
  }
  const std::string answer = lower(trim(read_some(STDIN_FILENO).value_or("")));
  if (answer != "y" && answer != "yes") throw InputError("nothing was executed");
}

}  // namespace evalbisect
