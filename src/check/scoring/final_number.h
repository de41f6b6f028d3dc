#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace evalbisect {

// A decimal in one spelling per value, so that numbers of any length compare as text.
std::string canonical_number(std::string_view text);

// The number that a reply gives as its answer, as canonical_number() spells it. Thinking and any next example
// that the model made up are left out. Of the rest, the first of these decides:
//   1. the last box, <answer> tag or "####" that is no Markdown heading;
//   2. the last "the answer is" or "Answer:";
//   3. the last sentence with a number. Its bold number wins, then the result of a sum, then the last number
//      that `question` does not have.
std::optional<std::string> final_number(std::string_view reply, std::string_view question = {});

}  // namespace evalbisect
