#include "base/secrets.h"

#include <algorithm>
#include <mutex>
#include <set>

namespace evalbisect {
namespace {

struct SecretRegister {
  std::mutex mutex;
  Strings values;  // Longest first, so that a secret containing another is removed whole.
};

SecretRegister& secret_register() {
  static SecretRegister instance;
  return instance;
}

void register_url_password(std::string_view text) {
  for (size_t at = text.find("://"); at != std::string_view::npos; at = text.find("://", at + 3)) {
    const std::string_view authority = text.substr(at + 3, text.find_first_of("/ \"", at + 3) - at - 3);
    const size_t end = authority.rfind('@');
    const size_t colon = authority.find(':');
    if (end != std::string_view::npos && colon < end)
      register_secret(authority.substr(colon + 1, end - colon - 1));
  }
}

void register_json_secrets(const Json& value) {
  if (!value.is_structured()) return;
  for (const auto& item : value.items()) {
    if (item.value().is_string()) register_variable(item.key(), item.value().get<std::string>());
    register_json_secrets(item.value());
  }
}

}  // namespace

bool is_secret_name(std::string_view name) {
  static const std::set<std::string> anywhere{"apikey", "credential", "credentials", "passphrase",
                                              "passwd", "password",   "secret",      "secrets"};
  static const std::set<std::string> last{"auth", "authorization", "key", "keys", "pass", "pat", "token"};
  // These end in "token" or "key" but name a piece of the vocabulary or of a cache.
  static const std::set<std::string> harmless{"bos", "cache", "end", "eos", "pad", "per", "start", "stop"};
  static const std::set<std::string> locations{"dir", "file", "path"};
  const Strings words = split(replace_all(replace_all(lower(name), "-", "_"), ".", "_"), '_');
  if (locations.contains(words.back())) return false;
  if (std::ranges::any_of(words, [](const std::string& word) { return anywhere.contains(word); }))
    return true;
  return last.contains(words.back()) && (words.size() < 2 || !harmless.contains(words[words.size() - 2]));
}

void register_secret(std::string_view value) {
  value = trim(value);
  if (value.size() < 6 || (value.size() < 10 && parse_double(value))) return;
  if (contains(value, "\n")) {  // Logs are redacted line by line.
    for (const std::string& line : split(value, '\n')) register_secret(line);
    return;
  }
  const std::string escaped = dump_json(std::string(value));
  SecretRegister& secrets = secret_register();
  const std::scoped_lock lock(secrets.mutex);
  for (const std::string& form : {std::string(value), escaped.substr(1, escaped.size() - 2)}) {
    if (std::ranges::find(secrets.values, form) == secrets.values.end()) secrets.values.push_back(form);
  }
  std::ranges::stable_sort(secrets.values, std::greater(), &std::string::size);
}

void register_variable(std::string_view name, std::string_view value) {
  if (is_secret_name(name)) register_secret(value);
  register_url_password(value);
}

void register_arguments(const Strings& argv) {
  for (size_t i = 0; i < argv.size(); ++i) {
    const std::string& word = argv[i];
    const size_t equals = word.find('=');
    if (equals != std::string::npos) register_variable(word.substr(0, equals), word.substr(equals + 1));
    const bool is_value =
        i > 0 && argv[i - 1].starts_with('-') && !contains(argv[i - 1], "=") && !word.starts_with("--");
    register_variable(is_value ? argv[i - 1] : "", word);
    if (const size_t brace = word.find('{'); brace != std::string::npos) {
      register_json_secrets(try_parse_json(word.substr(brace)).value_or(Json()));
    }
  }
}

Strings registered_secrets() {
  SecretRegister& secrets = secret_register();
  const std::scoped_lock lock(secrets.mutex);
  return secrets.values;
}

std::string redact(std::string_view text) {
  SecretRegister& secrets = secret_register();
  const std::scoped_lock lock(secrets.mutex);
  std::string result(text);
  for (const std::string& secret : secrets.values) {
    if (contains(result, secret)) result = replace_all(result, secret, kRedacted);
  }
  return result;
}

void redact_json(Json& value) {
  if (value.is_string()) {
    auto& text = value.get_ref<std::string&>();
    text = redact(text);
  } else if (value.is_structured()) {
    for (Json& child : value) redact_json(child);
  }
}

}  // namespace evalbisect
