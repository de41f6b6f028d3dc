#include "result/answer.h"

namespace evalbisect {

std::string describe(Loss loss) {
  constexpr auto kWords =
      std::to_array<const char*>({"wrong", "with no answer found", "out of budget", "cut by a stop word",
                                  "looping", "garbage", "answering another question"});
  return kWords.at(static_cast<size_t>(loss));
}

}  // namespace evalbisect
