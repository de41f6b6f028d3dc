#include "history/test_output.h"

#include <algorithm>

#include "base/pattern.h"
#include "base/secrets.h"
#include "base/unicode.h"

// Every line of a log passes through here, so each pattern is guarded by a plain search.
namespace evalbisect {
namespace {

std::optional<double> parse_share(std::string_view text) {
  const auto value = parse_double(text);
  return value && *value >= 0 && *value <= 1 ? value : std::nullopt;
}

std::optional<int> first_count(const Pattern& pattern, std::string_view line) {
  const auto match = pattern.find(line);
  return match ? parse_int((*match)[1]) : std::nullopt;
}

}  // namespace

void note_traceback_file(std::string_view line, Strings& files) {
  static const Pattern frame(R"re(File "([^"<]{1,300})", line \d+|^([\w./-]{1,300}\.py):\d+: ?\w*)re");
  if (!contains(line, "\", line ") && !contains(line, ".py:")) return;
  const auto match = frame.find(line);
  if (!match) return;
  const std::string_view file = (*match)[1].empty() ? (*match)[2] : (*match)[1];
  if (std::ranges::find(files, file) != files.end()) return;
  if (files.size() == 20) files.erase(files.begin());
  files.emplace_back(file);
}

void TestOutput::read(std::string_view line) {
  read_score(line);
  read_error(line);
  note_traceback_file(line, files_);
}

void TestOutput::set_score(std::string_view number, std::string_view protocol) {
  const auto value = parse_share(number);
  if (!value || settled_ || (accuracy_ && !retrying_)) return;
  accuracy_ = value;
  protocol_ = protocol;
  retrying_ = false;
}

void TestOutput::read_score(std::string_view line) {
  // unittest's progress marks have no newline, so one may stick to the front of a score.
  static const Pattern score(
      R"((?:^[.EFsx]*|\W)(Accuracy|Score|Measured metric|Repeat: \d+, mean): (\d\.\d+)\s*$)");
  static const Pattern metrics(R"('accuracy': (?:np\.float\d+\()?(\d\.\d+))");
  static const Pattern count(R"((?:GSM8K evaluation:|Questions:|limit:) (\d{1,7})\b)");
  if (contains(line, "Accuracy: ") || contains(line, "Score: ") || contains(line, "Measured metric: ") ||
      line.starts_with("Repeat: ")) {
    if (const auto match = score.find(line)) {
      const std::string_view label = (*match)[1];
      set_score((*match)[2], label == "Accuracy" ? "sglang-few-shot"
                             : label[0] == 'M'   ? "vllm"
                                                 : "sglang-chat");
    }
  } else if (line.starts_with('|')) {
    const Strings cells = split(line, '|');  // The task is named on its first row only.
    if (cells.size() < 9) return;
    if (!trim(cells[1]).empty()) in_gsm8k_rows_ = contains(cells[1], "gsm8k");
    if (in_gsm8k_rows_ && trim(cells[3]) == "flexible-extract") set_score(trim(cells[7]), "lm-eval");
  } else if (line.starts_with("Invalid responses: ")) {
    if (protocol_ == "sglang-few-shot") protocol_ = "vllm";  // Both print "Accuracy:".
  } else if (line.starts_with("retry() failed")) {
    retrying_ = true;
  } else if (contains(line, "Evaluation metrics: ")) {
    if (const auto match = metrics.find(line)) set_score((*match)[1], "sglang-few-shot");
  } else if (!questions_ && (line.starts_with("Running GSM8K") || line.starts_with("  Questions: ") ||
                             contains(line, "gen_kwargs: "))) {
    questions_ = first_count(count, line);
    if (questions_ == 0) questions_.reset();  // A limit below 1 is a share.
  }
}

void TestOutput::read_error(std::string_view line) {
  static const Pattern exception(R"((?:^|\s)((?:\w+\.)*\w*(?:Error|Exception): .*))");
  static const Pattern floor(R"((\d\.\d+)\)? not greater than|too low: (\d\.\d+) <)");
  if (!contains(line, "Error: ") && !contains(line, "Exception: ")) return;
  const bool is_assertion = contains(line, "AssertionError: ");
  // The first error is usually the cause, but a failed check says more than what a server logged before it.
  if (!error_.empty() && (!is_assertion || error_.starts_with("AssertionError"))) return;
  const auto match = exception.find(line);
  if (!match) return;
  error_ = one_line(redact_message((*match)[1]), 300);
  if (const auto missed = floor.find(line)) asserted_ = parse_share((*missed)[(*missed)[1].empty() ? 2 : 1]);
}

CiTest TestOutput::result(std::string name, bool passed) const {
  CiTest test{std::move(name), passed, accuracy_, questions_};
  if (!passed) {
    // Any two numbers can be compared, so the check's is an accuracy only where one is known to be about.
    if (asserted_ && (accuracy_ || contains(lower(test.name + error_), "gsm8k"))) test.accuracy = asserted_;
    test.error = error_;
    test.files = files_;
  }
  if (!test.accuracy) test.questions.reset();
  return test;
}

}  // namespace evalbisect
