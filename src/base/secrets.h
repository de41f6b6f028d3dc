#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "base/text.h"

// Secrets are registered once, where they enter, and removed at the doors through which text leaves: stored
// files, logs and the console. The register belongs to the process and is safe to use from any thread.
namespace evalbisect {

inline constexpr std::string_view kRedacted = "***";

// Whether a variable, flag or key is named like a credential: HF_TOKEN and --api-key, but not MAX_TOKENS.
bool is_secret_name(std::string_view name);

// Ignores values of under 6 characters and short numbers, which would match all over ordinary text.
void register_secret(std::string_view value);

// Registers the values of secret variables and passwords in URLs.
void register_variable(std::string_view name, std::string_view value);

// The same for a command line: `--api-key X`, `--api-key=X`, NAME=X and keys of JSON arguments.
void register_arguments(const Strings& argv);

Strings registered_secrets();

std::string redact(std::string_view text);
void redact_json(Json& value);

}  // namespace evalbisect
