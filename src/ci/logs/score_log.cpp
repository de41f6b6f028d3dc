#include "ci/logs/score_log.h"

#include "base/pattern.h"
#include "base/python_json.h"
#include "model/protocol.h"

// Every line of a log passes through here, so each pattern is guarded by a plain search.
namespace evalbisect {

using namespace std::string_view_literals;

namespace {

constexpr size_t kMaxScores = 100;

// The line in which SGLang's run_eval describes its requests.
void read_sampler(std::string_view line, ScoreSettings& settings) {
  static const Pattern sampler(R"((ChatCompletion|Completion|Generate)Sampler initialized with (.*))");
  const auto match = sampler.find(line);
  if (!match) return;
  settings = {};
  settings.name("api", (*match)[1] == "ChatCompletion" ? "" : lower((*match)[1]));
  const Json usual{{"temperature", 0}, {"top_p", 1}, {"max_tokens", find_protocol("sglang-chat").max_tokens}};
  const Json given = parse_python_arguments(replace_all(" " + std::string((*match)[2]), " self.", ","));
  for (const char* key :
       {"system_message", "temperature", "top_p", "max_tokens", "stop", "reasoning_effort", "extra_body"})
    settings.set(key, json_at(given, key), json_at(usual, key));
}

// The lines in which vLLM's script and test describe theirs.
void read_vllm_settings(std::string_view line, ReportedScore& score) {
  static const Pattern running(R"(Running GSM8K evaluation: (\d{1,7}) questions(?:, (\d+)-shot)?)");
  static const Pattern named(R"(GSM8K (Results for|protocol:) (.*?):?$)");
  if (const auto match = running.find(line)) {
    score.questions = parse_int((*match)[1]);
    if (!(*match)[2].empty()) score.settings.set("shots", (*match)[2], 5);
  } else if (const auto about = named.find(line); about && (*about)[1] == "protocol:") {
    score.settings.set("protocol", (*about)[2]);
  } else if (about) {
    score.settings.name_model((*about)[2]);
  }
}

}  // namespace

void ScoreLog::read(std::string_view line) {
  auto reading = lm_eval_.read(line);
  if (!reading) {
    read_script(line);
  } else if (reading->is_new || scores_.empty()) {
    add(std::move(reading->score));
  } else {
    scores_.back() = std::move(reading->score);
  }
}

void ScoreLog::add(ReportedScore score) {
  if (std::exchange(retrying_, false)) scores_.resize(settled_);
  if (scores_.size() == kMaxScores) scores_.pop_back();
  scores_.push_back(std::move(score));
  metrics_follow_ = false;
}

void ScoreLog::add_script_score(std::string_view number, const char* protocol) {
  ReportedScore score = std::exchange(next_, {});
  score.protocol = protocol;
  score.accuracy = parse_double(number).value_or(-1);
  if (score.accuracy >= 0 && score.accuracy <= 1) add(std::move(score));
}

void ScoreLog::read_script(std::string_view line) {
  // unittest's progress marks have no newline, so one may stick to the front of a score.
  static const Pattern score(
      R"((?:^[.EFsx]*|\W)(Accuracy|Score|Measured metric|Repeat: \d+, mean): (\d\.\d+)\s*$)");
  static const Pattern metrics(R"('accuracy': (?:np\.float\d+\()?(\d\.\d+))");
  static const Pattern report(R"(^Writing report to (?:\S*/)?(\S+)\.html$)");
  const auto last_is = [&](std::string_view protocol) {
    return !scores_.empty() && scores_.back().protocol == protocol;
  };
  if (contains(line, "Accuracy: "sv) || contains(line, "Score: "sv) ||
      contains(line, "Measured metric: "sv) || line.starts_with("Repeat: "sv)) {
    if (const auto match = score.find(line)) {
      const std::string_view label = (*match)[1];
      add_script_score((*match)[2], label == "Accuracy" ? "sglang-few-shot"
                                    : label[0] == 'M'   ? "vllm"
                                                        : "sglang-chat");
      metrics_follow_ = true;
    }
  } else if (line.starts_with("Invalid responses: "sv)) {
    if (last_is("sglang-few-shot")) scores_.back().protocol = "vllm";  // Both print "Accuracy:".
  } else if (line.starts_with("retry() failed"sv)) {
    retrying_ = true;
  } else if (contains(line, "Evaluation metrics: "sv)) {
    const auto match = metrics.find(line);  // It repeats the score, if that was printed.
    if (match && !std::exchange(metrics_follow_, false)) add_script_score((*match)[1], "sglang-few-shot");
  } else if (contains(line, "GSM8K "sv)) {
    read_vllm_settings(line, next_);
  } else if (contains(line, "Sampler initialized "sv)) {
    read_sampler(line, next_.settings);
  } else if (last_is("vllm") && trim(line).starts_with("Questions: ")) {
    scores_.back().questions = parse_int(trim(line).substr(11, 7));
  } else if (line.starts_with("Writing report to "sv) && last_is("sglang-chat")) {
    // Every evaluation of SGLang's prints "Score:". This name tells which one it was, and of which model.
    if (const auto match = report.find(line)) scores_.back().settings.name("report", (*match)[1]);
  }
}

}  // namespace evalbisect
