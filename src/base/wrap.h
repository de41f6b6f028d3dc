#pragma once

#include "base/text.h"

namespace evalbisect {

// Lines of at most `width` characters, broken at spaces. A longer word stays whole, so that it can be copied.
Strings wrap_words(std::string_view text, size_t width);

}  // namespace evalbisect
