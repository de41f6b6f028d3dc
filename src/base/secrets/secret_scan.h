#pragma once

#include <string_view>
#include <vector>

#include "base/secrets/secret_names.h"

// Finds secrets in a text in three ways, of which any one will do: by the name that a value is given, by its
// place in a URL or header, and by its own shape. Pure.
namespace evalbisect {

inline constexpr std::string_view kRedacted = "***";

// Parts of the text that was searched. They may overlap.
using TextParts = std::vector<std::string_view>;

// Whether it has the mix of letters and digits that a generator makes and a person does not.
bool looks_random(std::string_view text);

// Those that can be nothing else: a URL's credentials, and tokens with their issuer's prefix.
TextParts unmistakable_secrets(std::string_view text);

// Logs are full of the words "token" and "key", so there a name counts only before a random value.
TextParts secrets_in_log(std::string_view text);

// In one value of a recipe, a command or the environment. `owner` is that of its name.
TextParts secrets_in_setting(std::string_view text, Secrecy owner);

// Whether a flag of this name takes every word up to the next flag, as vLLM's --api-key does.
bool takes_several_secrets(std::string_view flag);

}  // namespace evalbisect
