#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "base/secrets/secret_scan.h"
#include "base/text.h"

// Removes secrets from text. Those that are found in settings are also registered, so that they are known
// again where they stand with no name. The register belongs to the process, and any thread may use it.
//
// A secret can be any text, even "nightly" or "12345". Searching everything for such a value would rewrite
// verdicts, ids and answers, so outside text is cleaned as it enters a record, and the last check on all that
// is stored or printed looks only for values that cannot occur by chance.
namespace evalbisect {

// The caller's variables, whether or not a launch uses them.
void register_environment();

// What a launch uses. A value of under 4 characters is hidden only where it is named.
void register_secret(std::string_view value);
void register_variable(std::string_view name, std::string_view value);
void register_settings(const Json& settings);  // A recipe, a list of arguments, or any part of them.

// A text by which logs are read. No value that occurs in it is searched for in a log.
void protect_in_logs(std::string_view text);

// The last check, on everything.
std::string redact(std::string_view text);
void redact_json(Json& value);

// Settings as they were written, and as they are after variables are filled in.
Json redact_settings(Json settings);
Strings redact_arguments(const Strings& argv);
std::string redact_variable(std::string_view name, std::string_view value);

// A model's reply. What `known` has too is no secret.
std::string redact_content(std::string_view text, std::string_view known = {});

std::string redact_patch(std::string_view text);

// An error, which may quote a command or a server.
std::string redact_message(std::string_view text);

// A reply or a log's line from a stored run, which may predate a secret.
std::string redact_quoted(std::string_view text);

// What a supervisor is told, so that it cleans a log as this process would.
Json export_secrets();
void import_secrets(const Json& secrets);

// The values to look for in a log, and where they and any others stand in it.
Strings secrets_for_logs();
TextParts find_in_log(std::string_view text, const Strings& values);

// The text with each of these parts of it, or what it has of them, replaced by kRedacted.
std::string without_parts(std::string_view text, TextParts parts);

}  // namespace evalbisect
