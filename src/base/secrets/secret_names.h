#pragma once

#include <string_view>

// What the name of a variable, flag, header or key says of its value.
namespace evalbisect {

enum class Secrecy {
  kIdentifier,  // AITER_COMMIT, --engine-id: it may look random, and is no secret.
  kUnknown,     // The value's own shape decides.
  kPossible,    // MY_TOKEN_RO, --header: a secret unless the value is a plain word or number.
  kCertain,     // HF_TOKEN, accessToken, --api-key
};

Secrecy secrecy_of(std::string_view name);

inline bool is_secret_name(std::string_view name) { return secrecy_of(name) == Secrecy::kCertain; }

}  // namespace evalbisect
