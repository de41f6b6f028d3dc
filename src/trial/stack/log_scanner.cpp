#include "trial/stack/log_scanner.h"

#include "base/clock.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

constexpr size_t kTailLines = 20;
constexpr size_t kMostSilentWork = 1000;
constexpr size_t kQuotedCharacters = 500;
// The ordinary lines that show that a server went on: from the process that logged an error, or from any.
// Seven other ranks can each log a few while the eighth dies.
constexpr int kOwnLinesToPass = 3, kLinesToPass = 90;
constexpr const char* kTraceback = "Traceback (most recent call last)";
constexpr const char* kSuspiciousWords =
    R"((?i:error|exception|fatal|panic|abort|fail|refus|reject|cannot|traceback))";

Pattern any_of_patterns(const Strings& patterns) {
  static const Pattern name(R"(\(\?P<\w+>)");  // RE2 refuses one that is given twice.
  return Pattern(patterns.empty() ? R"([^\x00-\x{10FFFF}])"
                                  : "(?:" + name.replace(join(patterns, ")|(?:"), "(") + ")");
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

// The process that the engines name before a message, such as "(Worker_TP1 pid=7)" or "TP1]". May be empty.
std::string_view speaker_of(std::string_view line) {
  static const Pattern name(R"(^(?:\(\w+ pid=\d+\)|\[rank\d+\])|^\[\d{4}-\S+ [^\] ]+( [^\]]*)\])");
  const auto match = name.find(line);
  return !match ? "" : match->at(match->at(1).empty() ? 0 : 1);
}

// NCCL has no level above WARN.
bool is_warning(std::string_view line) {
  static const Pattern words(
      R"((?i:\bwarn(?:ing)?\b|retrying|will retry|trying (?:again|port|another))|(?:^|\] )waiting for|(?:^|\[)W\d{4} )");
  return words.found_in(line) && !contains(line, "NCCL WARN");
}

// A line of a server at work, as opposed to one that fails or stops.
bool is_ordinary(std::string_view line) {
  static const Pattern logged(R"(\bINFO\b|^\[\d{4}-\d\d-\d\d )");
  static const Pattern ending(
      std::string(kSuspiciousWords) +
      "|(?i:shut|exit|terminat|kill|stop|clean|clos|destroy|finished server|NCCL INFO)");
  return logged.found_in(line) && !ending.found_in(line);
}

}  // namespace

LogScanner::LogScanner(const LogRules& rules)
    : notable_(any_of_patterns(notable_patterns(rules))),
      ignored_(any_of_patterns(rules.ignore)),
      progress_(any_of_patterns(rules.progress)) {
  for (const LogSignature& signature : rules.errors)
    signatures_.emplace_back(Pattern(signature.pattern), signature);
  for (const std::string& pattern : rules.progress) {
    if (contains(pattern, "(?P<begins>")) begins_.emplace_back(pattern);
    if (contains(pattern, "(?P<ends>")) ends_.emplace_back(pattern);
  }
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
  if (!notable_.found_in(line) || ignored_.found_in(line)) return note_going_on(line);
  if (progress_.found_in(line)) note_progress(line);

  const std::string_view message = without_log_prefix(line);
  if (in_traceback_ && message.starts_with("    ")) return;  // Source code, which may quote any message.
  const auto raised = in_traceback_ ? exception.find(message) : std::nullopt;
  in_traceback_ = contains(message, kTraceback) ? !contains(line, "WARNING") : in_traceback_ && !raised;
  for (const auto& [pattern, signature] : signatures_) {
    if (!pattern.found_in(line)) continue;
    const bool may_pass = signature.rank == LogSignature::Rank::kCause && !signature.fatal &&
                          (signature.infrastructure || !serving_);
    if (may_pass && !raised && is_warning(line)) {
      warning_ = {signature, one_line(message, kQuotedCharacters)};
      return;
    }
    // A time-out only confirms that the server was stuck at the warning.
    if (warning_ && signature.kind == "hang") first_.emplace(LogSignature::Rank::kCause, *warning_);
    keep(signature, message, speaker_of(line));
    return;
  }
  if (raised) {
    const bool has_message = !raised->at(1).empty();
    keep({.kind = "exception",
          .rank = has_message ? LogSignature::Rank::kCause : LogSignature::Rank::kAftermath},
         message, speaker_of(line));
    return;
  }
  note_going_on(line);
  if (suspicious_.empty() && suspicious.found_in(message) && !contains(lower(line), "warn") &&
      !contains(line, "INFO"))
    suspicious_ = one_line(message, kQuotedCharacters);
}

void LogScanner::note_progress(const std::string& line) {
  ++progress_lines_;
  for (const Pattern& pattern : begins_) {
    const auto match = pattern.find(line);
    if (match && silent_work_.size() < kMostSilentWork) silent_work_[std::string(match->back())] = now();
  }
  for (const Pattern& pattern : ends_) {
    if (const auto match = pattern.find(line)) silent_work_.erase(std::string(match->back()));
  }
}

bool LogScanner::works_silently(double seconds) const {
  return std::ranges::any_of(silent_work_, [&](const auto& work) { return now() - work.second < seconds; });
}

void LogScanner::note_going_on(const std::string& line) {
  // A stuck server still answers evalbisect's own questions, which are among the ignored lines.
  if (warning_ && !in_traceback_ && !is_warning(line) &&
      (!ignored_.found_in(line) || contains(line, "\"POST ")))
    warning_.reset();
  if (serving_ || saw_fatal_error_ || !first_.contains(LogSignature::Rank::kCause)) return;
  if (!is_ordinary(line) || ignored_.found_in(line)) return;
  lines_since_cause_ += speaker_of(line) == speaker_ ? kLinesToPass / kOwnLinesToPass : 1;
  if (lines_since_cause_ < kLinesToPass) return;
  survived_ = first_.extract(LogSignature::Rank::kCause).mapped().line;
  suspicious_.clear();
}

void LogScanner::keep(const LogSignature& signature, std::string_view line, std::string_view speaker) {
  saw_fatal_error_ = saw_fatal_error_ || signature.fatal;
  if (signature.rank != LogSignature::Rank::kAftermath) warning_.reset();
  if (first_.contains(signature.rank)) return;
  first_[signature.rank] = {signature, one_line(line, kQuotedCharacters)};
  if (signature.rank == LogSignature::Rank::kCause)
    std::tie(speaker_, lines_since_cause_) = std::pair(speaker, 0);
}

void LogScanner::clear_errors() {
  first_.clear();
  warning_.reset();
  suspicious_.clear();
  survived_.clear();
  saw_fatal_error_ = false;
  serving_ = true;
}

std::optional<LogScanner::Finding> LogScanner::finding() const {
  if (warning_ && !first_.contains(LogSignature::Rank::kCause)) return warning_;
  return first_.empty() ? std::nullopt : std::optional(first_.begin()->second);
}

Diagnosis LogScanner::diagnosis() const {
  LogScanner whole = *this;
  whole.feed("\n");  // A dying process may not finish its line.
  Diagnosis diagnosis{"unknown", whole.suspicious_.empty() ? whole.survived_ : whole.suspicious_};
  for (const std::string& line : whole.tail_) diagnosis.tail.push_back(one_line(line, kQuotedCharacters));
  if (const auto found = whole.finding()) {
    diagnosis.kind = found->signature.kind;
    diagnosis.line = found->line;
  }
  return diagnosis;
}

}  // namespace evalbisect
