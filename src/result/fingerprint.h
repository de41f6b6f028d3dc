#pragma once

#include <map>
#include <string>
#include <vector>

#include "result/fields.h"

namespace evalbisect {

// One generated token, and the likeliest ones at that step with their log-probabilities.
struct TokenOdds {
  std::string token;
  std::map<std::string, double> top;
};

void fields(auto& field, Is<TokenOdds> auto& odds) {
  field("token", odds.token);
  field("top", odds.top);
}

// The first tokens after each of the fixed prompts, by prompt. Empty where the server refused the prompt.
using FingerprintPass = std::vector<std::vector<TokenOdds>>;

// fingerprint.json
struct Fingerprint {
  int version = 0;  // Of the prompts.
  std::string api;
  FingerprintPass alone;     // One request at a time.
  FingerprintPass together;  // All at once. How far this lies from `alone` is the model's own noise.
};

void fields(auto& field, Is<Fingerprint> auto& fingerprint) {
  field("version", fingerprint.version);
  field("api", fingerprint.api);
  field("alone", fingerprint.alone);
  field("together", fingerprint.together);
}

}  // namespace evalbisect
