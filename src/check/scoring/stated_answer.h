#pragma once

#include <optional>
#include <string>
#include <string_view>

// Answers that are letters or texts, as a reply states them.
namespace evalbisect {

// As sgl-eval reads it: from "The final answer is", else the last \boxed{}, else the last "Answer:". Where
// that finds nothing, also from MMLU-Pro's "answer is (X)", or from a letter that opens the reply.
std::optional<std::string> chosen_letter(std::string_view reply);

// The last \boxed{}, else what follows the last "Answer:".
std::optional<std::string> boxed_answer(std::string_view reply);

// Numbers in one spelling, so that 042 is 42; anything else without its spaces and LaTeX's decorations.
std::string plain_math(std::string_view answer);

// What follows the last "Answer:", else the first line. Thinking is left out.
std::optional<std::string> stated_text(std::string_view reply);

// In lower case, with single spaces, and without quotes or emphasis around it or a full stop after it.
std::string plain_text(std::string_view answer);

}  // namespace evalbisect
