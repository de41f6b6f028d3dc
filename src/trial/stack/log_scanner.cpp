#include "trial/stack/log_scanner.h"

#include "base/unicode.h"

namespace evalbisect {
namespace {

constexpr size_t kTailLines = 20;
constexpr size_t kQuotedCharacters = 500;
constexpr const char* kTraceback = "Traceback (most recent call last)";
constexpr const char* kSuspiciousWords =
    R"((?i:error|exception|fatal|panic|abort|fail|refus|reject|cannot|traceback))";

Pattern any_of_patterns(const Strings& patterns) {
  return Pattern(patterns.empty() ? R"([^\x00-\x{10FFFF}])" : "(?:" + join(patterns, ")|(?:") + ")");
}

Strings notable_patterns(const LogRules& rules) {
  Strings patterns = rules.progress;
  patterns.emplace_back(kSuspiciousWords);
  for (const LogSignature& signature : rules.errors) patterns.push_back(signature.pattern);
  return patterns;
}

// The message without the process name, level, time and source position that the engines put before it.
std::string_view without_log_prefix(std::string_view line) {
  static const Pattern prefix(
      R"(^(?:\(\w+ pid=\d+\) ?|\[rank\d+\]: ?|\[\d{4}-\d\d-\d\d [^\]]*\] ?|[A-Z]+ \d\d-\d\d \d\d:\d\d:\d\d \[[^\]]*\] ?)*)");
  const auto match = prefix.find(line);
  return line.substr(match ? match->at(0).size() : 0);
}

}  // namespace

LogScanner::LogScanner(const LogRules& rules)
    : notable_(any_of_patterns(notable_patterns(rules))),
      ignored_(any_of_patterns(rules.ignore)),
      progress_(any_of_patterns(rules.progress)) {
  for (const LogSignature& signature : rules.errors)
    signatures_.emplace_back(Pattern(signature.pattern), signature);
}

void LogScanner::feed(std::string_view data) {
  // A progress bar redraws itself after a carriage return.
  lines_.feed(replace_all(data, "\r", "\n"), [this](std::string_view line) { scan(line); });
}

void LogScanner::scan(std::string_view raw) {
  static const Pattern exception(R"(^[\w.]*(?:Error|Exception)\b(:\s*\S)?)");
  static const Pattern suspicious(kSuspiciousWords);
  if (trim(raw).empty()) return;
  const std::string& line = tail_.emplace_back(strip_escapes(raw));
  if (tail_.size() > kTailLines) tail_.pop_front();
  if (!notable_.found_in(line) || ignored_.found_in(line)) return;
  if (progress_.found_in(line)) ++progress_lines_;

  const std::string_view message = without_log_prefix(line);
  if (in_traceback_ && message.starts_with("    ")) return;  // Source code, which may quote any message.
  const auto raised = in_traceback_ ? exception.find(message) : std::nullopt;
  in_traceback_ = contains(message, kTraceback) ? !contains(line, "WARNING") : in_traceback_ && !raised;
  for (const auto& [pattern, signature] : signatures_) {
    if (!pattern.found_in(line)) continue;
    keep(signature, message);
    return;
  }
  if (raised) {
    const bool has_message = !raised->at(1).empty();
    keep({.kind = "exception",
          .rank = has_message ? LogSignature::Rank::kCause : LogSignature::Rank::kAftermath},
         message);
  } else if (suspicious_.empty() && suspicious.found_in(message) && !contains(lower(line), "warn") &&
             !contains(line, "INFO")) {
    suspicious_ = one_line(message, kQuotedCharacters);
  }
}

void LogScanner::keep(const LogSignature& signature, std::string_view line) {
  saw_fatal_error_ = saw_fatal_error_ || signature.fatal;
  if (!first_.contains(signature.rank))
    first_[signature.rank] = {signature, one_line(line, kQuotedCharacters)};
}

void LogScanner::clear_errors() {
  first_.clear();
  suspicious_.clear();
  saw_fatal_error_ = false;
}

std::optional<LogScanner::Finding> LogScanner::finding() const {
  return first_.empty() ? std::nullopt : std::optional(first_.begin()->second);
}

Diagnosis LogScanner::diagnosis() const {
  LogScanner whole = *this;
  whole.feed("\n");  // A dying process may not finish its line.
  Diagnosis diagnosis{"unknown", whole.suspicious_};
  for (const std::string& line : whole.tail_) diagnosis.tail.push_back(one_line(line, kQuotedCharacters));
  if (const auto found = whole.finding()) {
    diagnosis.kind = found->signature.kind;
    diagnosis.line = found->line;
  }
  return diagnosis;
}

}  // namespace evalbisect
