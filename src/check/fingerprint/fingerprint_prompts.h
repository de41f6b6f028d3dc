#pragma once

#include "base/text.h"

namespace evalbisect {

// Fingerprints of different versions are never compared, so any change to a prompt must raise this.
inline constexpr int kFingerprintVersion = 1;

// The short prompts, of about 35 tokens, then the long ones, of about 300, 350 and 1,200.
const Strings& fingerprint_prompts();

}  // namespace evalbisect
