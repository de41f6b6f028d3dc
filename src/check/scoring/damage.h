#pragma once

#include <string_view>

// Damage that shows in a text alone, whatever was asked.
namespace evalbisect {

inline constexpr size_t kBytesExamined = 16384;  // Of one reply.

// It ends in one piece repeated over and over.
bool is_looping(std::string_view text);

// Broken characters, a jumble of writing systems, or symbols at random.
bool has_stray_characters(std::string_view text);

// Pieces as a tokenizer's vocabulary spells them: Ġ or ▁ for a blank, <0x0A> for a byte.
bool has_undecoded_tokens(std::string_view text);

}  // namespace evalbisect
