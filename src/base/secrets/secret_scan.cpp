#include "base/secrets/secret_scan.h"

#include <algorithm>

#include "base/pattern.h"
#include "base/text.h"

namespace evalbisect {
namespace {

constexpr size_t kNone = std::string_view::npos;

void append(TextParts& parts, const TextParts& more) { parts.insert(parts.end(), more.begin(), more.end()); }

std::string_view after(std::string_view text, std::string_view part) {
  return text.substr(part.data() + part.size() - text.data());
}

bool refers_to_a_variable(std::string_view value) {
  static const Pattern reference(R"(\$\{|^\$(?:\(|[A-Z_][A-Z0-9_]*$))");
  return reference.found_in(value);
}

// It has five letters and digits in a row with a digit among them, or twelve of any kind, or is a licence
// key.
bool could_be_credential(std::string_view value) {
  static const Pattern stretch(R"([[:alnum:]]{5,})");
  static const Pattern small_number(R"(^[\d.]{0,7}$)");
  static const Pattern groups(R"(^(?:[[:alnum:]]{4}-){3,}[[:alnum:]]{4}$)");
  if (groups.found_in(value)) return true;
  return !small_number.found_in(value) && !contains(value, " ") &&
         std::ranges::any_of(stretch.find_all(value), [](const auto& match) {
           return match[0].size() >= 12 || match[0].find_first_of("0123456789") != kNone;
         });
}

bool is_secret_value(std::string_view value, Secrecy owner) {
  static const Pattern setting(
      R"((?i)^(?:|0|1|true|false|yes|no|on|off|none|null|auto|\*\*\*|[\[{].*[\]}])$)");
  static const Pattern path(R"(^(?:~|\.\.?)?/[\w.@-]+[/.][\w./@-]*$)");
  static const Pattern hex(
      R"(^(?:[0-9a-f]{24,}|[0-9A-F]{24,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$)");
  constexpr size_t kCommitDigits = 40;
  if (owner < Secrecy::kPossible)
    return owner == Secrecy::kUnknown && value.size() != kCommitDigits && hex.found_in(value);
  if (setting.found_in(value) || refers_to_a_variable(value) ||
      (path.found_in(value) && !looks_random(value)))
    return false;
  return owner == Secrecy::kCertain ||
         (could_be_credential(value) && value.find_first_of("=:") >= value.find_last_not_of('='));
}

void add_if_secret(TextParts& parts, std::string_view value, Secrecy owner) {
  if (is_secret_value(value, owner)) parts.push_back(value);
}

void add_url_secrets(TextParts& parts, std::string_view text) {
  // A password may hold "/" and "@". A port followed by a path with "@" is none.
  static const Pattern user(R"((\w+)://([^\s/:@"']*)(?::([^\s"']*?))?@[^\s/@"']+(?:[/\s"']|$))");
  static const Pattern port(R"(^(?:\d{1,5}|\$\{\w+\})/|^-)");
  static const Pattern query(R"(://[^\s"'?]+\?([^\s"'#]+))");
  static const Pattern parameter(R"(([^&;=]+)=([^&;]+))");
  if (!contains(text, "://")) return;
  for (const auto& match : user.find_all(text)) {
    if (port.found_in(match[3])) continue;
    add_if_secret(parts, match[3], Secrecy::kCertain);
    const bool alone = match[3].empty() && contains(match[1], "http") && match[2] != "git";
    if (alone || match[2].size() >= 12)
      add_if_secret(parts, match[2], alone ? Secrecy::kCertain : Secrecy::kPossible);
  }
  for (const auto& url : query.find_all(text)) {
    for (const auto& match : parameter.find_all(url[1])) {
      const Secrecy name = match[1] == "key" ? Secrecy::kCertain : secrecy_of(match[1]);
      if (name != Secrecy::kIdentifier) add_if_secret(parts, match[2], std::max(name, Secrecy::kPossible));
    }
  }
}

void add_header_secrets(TextParts& parts, std::string_view text) {
  static const Pattern header(R"((?i)(authorization\W{1,6})?\b(bearer|basic|token)(?: +|%20)([^\s"',;\\]+))");
  for (const auto& match : header.find_all(text)) {
    if (!match[1].empty() || lower(match[2]) == "bearer")
      add_if_secret(parts, match[3], match[1].empty() ? Secrecy::kPossible : Secrecy::kCertain);
  }
}

// The word that `text` starts with, less its quotes, and what follows it.
std::pair<std::string_view, std::string_view> take_value(std::string_view text, std::string_view ends) {
  const bool escaped = text.starts_with("\\\"");
  const std::string_view quote =
      escaped || text.starts_with('"') || text.starts_with('\'') ? text.substr(0, escaped ? 2 : 1) : "";
  text.remove_prefix(quote.size());
  const size_t end = std::min(text.size(), quote.empty() ? text.find_first_of(ends) : text.find(quote));
  return {text.substr(0, end), text.substr(std::min(text.size(), end + quote.size()))};
}

// NAME=VALUE, "name": "value" and --name VALUE, wherever they stand. Under a header's name any name counts.
void add_named_secrets(TextParts& parts, std::string_view text, bool in_header) {
  static const Pattern named(
      R"((?:^|[\s"'])(--?[A-Za-z][\w.-]*)\s+|([A-Za-z_][\w.-]*)(\\?["'])?(?:\s*(:)-?\s*|=)(\[\s*)?)");
  for (std::string_view rest = text; const auto match = named.find(rest);) {
    const bool is_flag = !match->at(1).empty();
    const std::string_view name = match->at(is_flag ? 1 : 2);
    // The blank after a flag may be the one before the next.
    rest = after(text, is_flag ? name : match->at(0));
    const bool prose = !match->at(4).empty() && match->at(3).empty() && !match->at(0).ends_with('-');
    Secrecy owner = secrecy_of(name);
    if (prose && !in_header) owner = std::min(owner, Secrecy::kPossible);
    if (in_header) owner = std::max(owner, Secrecy::kPossible);
    if (owner == Secrecy::kIdentifier) continue;
    const bool several =
        is_flag ? takes_several_secrets(name) : !match->at(5).empty() && owner == Secrecy::kCertain;
    std::string_view next = after(text, match->at(0));
    for (bool first = true;
         !next.empty() && (first || several) && (!is_flag || next[0] != '-') && next[0] != ']';
         first = false) {
      // Looking further for every name would take quadratic time.
      const auto [value, more] = take_value(next.substr(0, owner == Secrecy::kUnknown ? 200 : kNone),
                                            match->at(4).empty() && !in_header ? " \t\n\"'" : " \t\n\"',]}");
      if (next.starts_with("${") || next.starts_with('{')) break;
      if (owner == Secrecy::kPossible && !in_header && !prose) add_named_secrets(parts, value, true);
      if (is_secret_value(value, owner)) append(parts, {value, value.substr(0, value.find_first_of(",;&"))});
      if (owner == Secrecy::kUnknown) break;
      rest = more;
      next = more.substr(std::min(more.size(), more.find_first_not_of(is_flag ? " " : " ,")));
    }
  }
}

// Passwords that programs take under a name that says nothing.
void add_login_secrets(TextParts& parts, std::string_view text) {
  static const Pattern login(
      R"((?:^|\s)(?:-u|--user|--creds)[ =]["']?[\w.@-]*[A-Za-z][\w.@-]*:([^\s"']+)|)"
      R"(\b(?:login|sshpass)\b[^\n|;&]*?\s-p ?["']?([^\s"']+)|(?:^|[\s=])[\w.-]+:([^\s/@:]+)@[\w.-]+(?::\d+)?(?:[\s/]|$))");
  for (const auto& match : login.find_all(text))
    add_if_secret(parts, match[!match[1].empty() ? 1 : !match[2].empty() ? 2 : 3], Secrecy::kCertain);
}

// A folder's name may be random, as a temporary one's is.
void add_random_words(TextParts& parts, std::string_view text) {
  static const Pattern word(R"([^\s"'=:,]{20,}|://[^\s"']+)");
  static const Pattern token(R"([\w+-]{20,}=*)");
  static const Pattern base64(R"(^[[:alnum:]+/]+$)");
  for (const auto& match : word.find_all(text)) {
    if (contains("/~.$", match[0].substr(0, 1))) continue;
    if (base64.found_in(match[0]) && looks_random(match[0])) parts.push_back(match[0]);
    for (const auto& piece : token.find_all(match[0])) {
      if (looks_random(piece[0])) parts.push_back(piece[0]);
    }
  }
}

}  // namespace

// Of random letters and digits, 45% differ in kind from the one before, other than by following a capital; in
// names such as DeepseekV3ForCausalLM a quarter do. Hashes are not random in this sense: they name things.
bool looks_random(std::string_view text) {
  static const Pattern stretch("[[:alnum:]]{16,}");
  static const Pattern hash("^g?[0-9a-f]+$|^[0-9A-F]+$");
  static const Pattern word("[a-z]{3,}|[A-Z]{5,}");
  const auto kind = [](char c) { return c <= '9' ? 0 : c <= 'Z' ? 1 : 2; };
  return std::ranges::any_of(stretch.find_all(text), [&](const auto& match) {
    const std::string_view run = match[0];
    size_t changes = 0;
    size_t in_words = 0;
    for (size_t i = 1; i < run.size(); ++i)
      changes += kind(run[i]) != kind(run[i - 1]) && (kind(run[i - 1]) != 1 || kind(run[i]) != 2) ? 1 : 0;
    for (const auto& each : word.find_all(run)) in_words += each[0].size();
    return !hash.found_in(run) && (changes * 10 >= run.size() * 3 || in_words * 2 < run.size());
  });
}

TextParts unmistakable_secrets(std::string_view text) {
  static const Pattern issued(
      R"(\b(?:hf_[[:alnum:]]{20,}|gh[pousr]_[[:alnum:]]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|)"
      R"(sk-[\w-]*[[:alnum:]]{20}[\w-]*|bk[a-z]{1,3}_[\w.-]{30,}|xox[a-z]-[\w-]{20,}|nvapi-[\w-]{20,}|)"
      R"((?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}|eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]*)|)"
      R"(-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=\\]+)");
  TextParts parts;
  add_url_secrets(parts, text);
  for (const auto& match : issued.find_all(text)) parts.push_back(match[0]);
  return parts;
}

TextParts secrets_in_log(std::string_view text) {
  static const Pattern named(
      R"((?i)([\w-]*(?:token|key|secret|passw|credential|auth)[\w-]*)["'\\]*(?: *[=:] *| )\[?["'\\]*([\w.+/~-]{16,}=*))");
  static const Pattern hex("[0-9a-f]{24}");
  TextParts parts = unmistakable_secrets(text);
  add_header_secrets(parts, text);
  for (const auto& match : named.find_all(text)) {
    if (secrecy_of(match[1]) >= Secrecy::kPossible && (looks_random(match[2]) || hex.found_in(match[2])))
      parts.push_back(match[2]);
  }
  return parts;
}

TextParts secrets_in_setting(std::string_view text, Secrecy owner) {
  static const Pattern fallback(R"(\$\{(\w+):-([^{}]+)\})");
  TextParts parts = unmistakable_secrets(text);
  add_if_secret(parts, trim(text), owner);
  for (const auto& match : fallback.find_all(text))
    add_if_secret(parts, match[2], std::max(owner, secrecy_of(match[1])));
  add_header_secrets(parts, text);
  add_named_secrets(parts, text, owner >= Secrecy::kPossible && !refers_to_a_variable(text));
  add_login_secrets(parts, text);
  if (owner != Secrecy::kIdentifier) add_random_words(parts, text);
  return parts;
}

bool takes_several_secrets(std::string_view flag) {
  return (flag.ends_with("key") || flag.ends_with("keys")) && is_secret_name(flag);
}

}  // namespace evalbisect
