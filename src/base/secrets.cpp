#include "base/secrets.h"

#include <curl/curl.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/environment.h"
#include "base/pattern.h"

namespace evalbisect {
namespace {

// Where a value is searched for. Each includes those before it.
enum class Reach {
  kLogs,        // A short or plain one that the caller merely has: only a server could print it.
  kCommands,    // The same, if a launch uses it.
  kContent,     // Too long to occur by chance, though it may be a commit or one of our own hashes.
  kEverywhere,  // Random, and no hash.
};

constexpr size_t kShortest = 4;
constexpr size_t kUnlikelyByChance = 12;

struct SecretRegister {
  std::mutex mutex;
  std::map<std::string, Reach> values;
  std::set<std::string> protected_texts;
};

SecretRegister& secret_register() {
  static SecretRegister instance;
  return instance;
}

// As it is, and as JSON and URLs spell it.
Strings spellings_of(std::string_view value) {
  const std::string quoted = dump_json(std::string(value));
  Strings spellings{std::string(value), quoted.substr(1, quoted.size() - 2)};
  const std::string plain(value);
  const int size = static_cast<int>(value.size());
  for (char* text : {curl_easy_escape(nullptr, plain.c_str(), size),
                     curl_easy_unescape(nullptr, plain.c_str(), size, nullptr)}) {
    if (text != nullptr) spellings.emplace_back(text);
    curl_free(text);
  }
  return spellings;
}

void add_secret(std::string_view value, bool used, Reach furthest = Reach::kEverywhere) {
  static const Pattern unbroken("[[:alnum:]]{12}");
  value = trim(value);
  if (value.empty()) return;
  if (contains(value, "\n")) {  // Logs and errors quote it line by line.
    for (const std::string& line : split(value, '\n')) add_secret(line, used, furthest);
    return;
  }
  const bool is_long = used ? value.size() >= kUnlikelyByChance : unbroken.found_in(value);
  const Reach reach = looks_random(value) ? Reach::kEverywhere
                      : is_long           ? Reach::kContent
                      : used              ? Reach::kCommands
                                          : Reach::kLogs;
  SecretRegister& secrets = secret_register();
  const std::scoped_lock lock(secrets.mutex);
  for (const std::string& spelling : spellings_of(value)) {
    if (spelling.size() < kShortest + (parse_double(spelling) ? 1 : 0)) continue;
    Reach& known = secrets.values[spelling];
    known = std::max(known, std::min(reach, furthest));
  }
}

// A short value counts only as a whole word.
void add_occurrences(TextParts& parts, std::string_view text, const std::string& value) {
  const auto is_letter = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  for (size_t at = text.find(value); at != std::string::npos; at = text.find(value, at + 1)) {
    if (value.size() >= kUnlikelyByChance || (!is_letter(at - 1) && !is_letter(at + value.size())))
      parts.push_back(text.substr(at, value.size()));
  }
}

TextParts with_registered(TextParts parts, std::string_view text, Reach least) {
  SecretRegister& secrets = secret_register();
  const std::scoped_lock lock(secrets.mutex);
  for (const auto& [value, reach] : secrets.values) {
    if (reach >= least) add_occurrences(parts, text, value);
  }
  return parts;
}

// Calls `visit` with each text or number of a tree, and what the key or flag before it says of it.
void for_each_setting(Json& value, Secrecy owner,
                      const std::function<void(Json&, std::string_view, Secrecy)>& visit) {
  if (value.is_string() || value.is_number())
    return visit(value, value.is_string() ? value.get<std::string>() : value.dump(), owner);
  if (!value.is_structured()) return;
  const Secrecy inherited = owner >= Secrecy::kPossible ? owner : Secrecy::kIdentifier;
  Secrecy next = owner;
  bool several = false;
  for (const auto& item : value.items()) {
    const std::string word =
        value.is_array() && item.value().is_string() ? item.value().get<std::string>() : "";
    const bool is_flag = word.size() > 1 && word[0] == '-' && !contains(word, " ") &&
                         (next != Secrecy::kCertain || word[1] == '-');
    if (value.is_object()) next = std::max(inherited, secrecy_of(item.key()));
    for_each_setting(item.value(), is_flag ? Secrecy::kUnknown : next, visit);
    if (is_flag) several = takes_several_secrets(word);
    if (is_flag || !several)
      next = is_flag && !contains(word, "=") ? secrecy_of(word == "-H" ? "header" : word) : owner;
  }
}

// In one argument of the form --name=VALUE, the value may have a blank, as a header does.
TextParts secrets_in_value(std::string_view text, Secrecy owner) {
  static const Pattern assignment(R"(^(--[\w.-]+)=([^"']\S*(?: [^\s-]\S*)?)$)");
  TextParts parts = secrets_in_setting(text, owner);
  if (const auto match = assignment.find(text))
    std::ranges::copy(secrets_in_setting(match->at(2), secrecy_of(match->at(1))), std::back_inserter(parts));
  return parts;
}

Json redact_tree(Json tree, Secrecy owner, Reach least) {
  for_each_setting(tree, owner, [least](Json& value, std::string_view text, Secrecy secrecy) {
    TextParts parts = with_registered(secrets_in_value(text, secrecy), text, least);
    if (!parts.empty()) value = without_parts(text, std::move(parts));
  });
  return tree;
}

}  // namespace

void register_environment() {
  for (const auto& [name, value] : current_environment()) {
    const Secrecy owner = secrecy_of(name);
    // A job's or a folder's name may look random too, and our own paths may hold it.
    const bool by_shape = owner < Secrecy::kPossible && unmistakable_secrets(value).empty();
    for (const std::string_view part : secrets_in_setting(value, owner))
      add_secret(part, false, by_shape ? Reach::kLogs : Reach::kEverywhere);
  }
}

void register_secret(std::string_view value) { add_secret(value, true); }

void register_variable(std::string_view name, std::string_view value) { register_settings({{name, value}}); }

void register_settings(const Json& settings) {
  Json copy = settings;
  for_each_setting(copy, Secrecy::kUnknown, [](Json& /*value*/, std::string_view text, Secrecy owner) {
    for (const std::string_view part : secrets_in_value(text, owner)) register_secret(part);
  });
}

void protect_in_logs(std::string_view text) {
  const std::scoped_lock lock(secret_register().mutex);
  secret_register().protected_texts.insert(lower(text));
}

std::string redact(std::string_view text) {
  return without_parts(text, with_registered(unmistakable_secrets(text), text, Reach::kEverywhere));
}

void redact_json(Json& value) {
  if (value.is_string()) {
    auto& text = value.get_ref<std::string&>();
    text = redact(text);
  } else if (value.is_structured()) {
    for (Json& child : value) redact_json(child);
  }
}

Json redact_settings(Json settings) {
  return redact_tree(std::move(settings), Secrecy::kUnknown, Reach::kContent);
}

Strings redact_arguments(const Strings& argv) {
  return redact_tree(argv, Secrecy::kUnknown, Reach::kCommands).get<Strings>();
}

std::string redact_variable(std::string_view name, std::string_view value) {
  return redact_tree(value, secrecy_of(name), Reach::kCommands);
}

std::string redact_content(std::string_view text, std::string_view known) {
  TextParts parts = with_registered({}, text, Reach::kContent);
  std::erase_if(parts, [&](std::string_view part) { return contains(known, part); });
  return without_parts(text, std::move(parts));
}

std::string redact_patch(std::string_view text) {
  return without_parts(text, with_registered(secrets_in_log(text), text, Reach::kContent));
}

std::string redact_message(std::string_view text) {
  return without_parts(text, with_registered(secrets_in_log(text), text, Reach::kCommands));
}

Strings secrets_for_logs() {
  SecretRegister& secrets = secret_register();
  const std::scoped_lock lock(secrets.mutex);
  Strings values;
  for (const auto& entry : secrets.values) {
    const auto has_it = [word = lower(entry.first)](const std::string& text) { return contains(text, word); };
    if (std::ranges::none_of(secrets.protected_texts, has_it)) values.push_back(entry.first);
  }
  return values;
}

TextParts find_in_log(std::string_view text, const Strings& values) {
  TextParts parts = secrets_in_log(text);
  for (const std::string& value : values) add_occurrences(parts, text, value);
  return parts;
}

std::string redact_quoted(std::string_view text) {
  TextParts parts = with_registered({}, text, Reach::kLogs);
  std::erase_if(parts,
                [](std::string_view part) { return part.size() < kUnlikelyByChance || contains(part, " "); });
  return redact(without_parts(text, std::move(parts)));
}

Json export_secrets() {
  const Strings values = secrets_for_logs();
  const std::scoped_lock lock(secret_register().mutex);
  return {{"values", values}, {"protected", secret_register().protected_texts}};
}

void import_secrets(const Json& secrets) {
  for (const Json& value : secrets.at("values")) register_secret(value.get<std::string>());
  for (const Json& text : secrets.at("protected")) protect_in_logs(text.get<std::string>());
}

std::string without_parts(std::string_view text, TextParts parts) {
  std::ranges::sort(parts, {}, [](std::string_view part) { return part.data(); });
  std::string result;
  const char* from = text.data();
  const char* const end = text.data() + text.size();
  for (const std::string_view part : parts) {
    const char* const part_end = std::min(end, part.data() + part.size());
    if (part.empty() || part_end <= from || part.data() >= end) continue;
    if (part.data() > from || result.empty())
      result.append(from, std::max(from, part.data())).append(kRedacted);
    from = part_end;
  }
  return result.append(from, end);
}

}  // namespace evalbisect
