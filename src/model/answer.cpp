#include "model/answer.h"

namespace evalbisect {

std::string describe(Loss loss) {
  constexpr auto kWords =
      std::to_array<const char*>({"wrong", "with no answer found", "out of budget", "cut by a stop word",
                                  "running past a stop word", "left in the reasoning field", "looping",
                                  "garbage", "answering another question", "with undecoded tokens"});
  return kWords.at(static_cast<size_t>(loss));
}

}  // namespace evalbisect
