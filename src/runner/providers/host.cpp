#include "runner/providers/host.h"

namespace evalbisect {

Command Host::self(const Strings& arguments) const {
  Strings words{program()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  if (joins_words) words = {"exec " + shell_join(words)};
  words.insert(words.begin(), transport.begin(), transport.end());
  return {words};
}

}  // namespace evalbisect
