#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/answer.h"

namespace evalbisect {

// "right (18)", "wrong (20)", "looping".
std::string describe_answer(const Answer& answer);

// A reply with its reasoning, if any. Beyond `limit` characters the middle goes, since the answer is at the
// end.
std::string reply_excerpt(const Reply& reply, size_t limit);

struct LostReply {
  Answer lost;
  std::optional<Answer> earlier;  // The same question in an earlier run.
};

// At most `count` lost answers, the most telling first: those that were right earlier, and among those,
// damage.
std::vector<LostReply> telling_replies(std::span<const Answer> answers, std::span<const Answer> earlier,
                                       size_t count);

}  // namespace evalbisect
