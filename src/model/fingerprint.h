#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/fields.h"

namespace evalbisect {

// One generated token, and the likeliest ones at that step with their log-probabilities.
struct TokenOdds {
  std::string token;
  std::map<std::string, double> top;
};
EVALBISECT_FIELDS(TokenOdds, token, top)

inline constexpr size_t kShortPrompts = 12;  // They come first, and the long ones after them.

// The first tokens after each of the fixed prompts, by prompt. Empty where the server refused the prompt.
using FingerprintPass = std::vector<std::vector<TokenOdds>>;

// fingerprint.json
struct Fingerprint {
  int version = 0;  // Of the prompts.
  std::string api;
  FingerprintPass alone;     // One request at a time.
  FingerprintPass together;  // All at once. How far this lies from `alone` is the model's own noise.
};
EVALBISECT_FIELDS(Fingerprint, version, api, alone, together)

}  // namespace evalbisect
