#include "check/questions/exam.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/secrets.h"
#include "check/questions/python_random.h"

namespace evalbisect {
namespace {

constexpr uint32_t kFewShotSeed = 1234;  // lm-eval's default.

// Prose with no digits, so that it cannot be taken for part of a question.
std::string padding(size_t bytes) {
  static const Strings subjects{"The river", "A quiet road", "The old harbour", "A long valley",
                                "The north field"};
  static const Strings verbs{"lies beside", "runs past", "looks toward", "bends around"};
  static const Strings objects{"the hills",    "a stone bridge", "the forest",
                               "a small town", "the coast",      "an orchard"};
  PythonRandom random(0);
  const auto any = [&](const Strings& words) { return words[random.below(words.size())]; };
  std::string text;
  while (text.size() < bytes) {
    for (const Strings* words : {&subjects, &verbs}) text += any(*words) + " ";
    text += any(objects) + ". ";
  }
  return text.empty() ? text : std::string(trim(text)) + "\n\n";
}

}  // namespace

Exam::Exam(Questions settings)
    : settings_(std::move(settings)),
      padding_(padding(settings_.pad_bytes)),
      dataset_(load_dataset(settings_.dataset)) {
  choose_rows();
  choose_shots();
}

void Exam::choose_rows() {
  const int size = static_cast<int>(dataset_->rows.size());
  const int first = settings_.definition().shots == Protocol::Shots::kFirstTestRowsOnly ? settings_.shots : 0;
  if (first >= size)
    throw InputError(settings_.where,
                     fmt::format("{} shots leave none of the {} questions to score", first, size));
  rows_ = settings_.rows;
  if (rows_.empty()) {
    rows_.resize(std::min(size - first, settings_.limit.value_or(size)));
    std::iota(rows_.begin(), rows_.end(), first);
  }
  std::ranges::sort(rows_);
  rows_.erase(std::unique(rows_.begin(), rows_.end()), rows_.end());
  if (!rows_.empty() && rows_.back() >= size) {
    throw InputError(settings_.where,
                     fmt::format("there is no row {}; the dataset has rows 0 to {}", rows_.back(), size - 1));
  }
}

void Exam::choose_shots() {
  using Shots = Protocol::Shots;
  const Shots kind = settings_.definition().shots;
  const auto count = static_cast<uint32_t>(settings_.shots);
  const bool from_test = count == 0 || kind == Shots::kFirstTestRows || kind == Shots::kFirstTestRowsOnly;
  shot_source_ = from_test ? dataset_ : load_dataset(settings_.shots_from);
  const auto available = static_cast<uint32_t>(shot_source_->rows.size());
  if (count > available) {
    throw InputError(settings_.where,
                     fmt::format("{} shots are asked for, but there are only {} rows to take them from",
                                 count, available));
  }
  if (kind != Shots::kDrawn || count == 0 || rows_.empty()) {
    shots_.emplace_back(count);
    std::iota(shots_[0].begin(), shots_[0].end(), 0);
    return;
  }
  PythonRandom random(kFewShotSeed);  // One generator serves all rows in turn, scored or not.
  for (int row = 0; row <= rows_.back(); ++row) shots_.push_back(random.sample(available, count));
}

Json Exam::prompt(int row) const {
  std::string text = padding_;
  Json messages = Json::array();
  const auto ask = [&](const Question& question) {
    text.append("Question: ").append(question.text).append("\nAnswer:").append(settings_.answer_prefix);
  };
  const auto add_message = [&](const char* role, const std::string& content) {
    messages.push_back({{"role", role}, {"content", content}});
  };
  for (const uint32_t index : shots_[shots_.size() == 1 ? 0 : row]) {
    const Question& shot = shot_source_->rows[index];
    ask(shot);
    if (settings_.multiturn) {
      add_message("user", std::exchange(text, {}));
      add_message("assistant", shot.solution);
    } else {
      text.append(" ").append(shot.solution).append("\n\n");
    }
  }
  ask(dataset_->rows.at(row));
  if (settings_.api != "chat") return text;
  add_message("user", text);
  return messages;
}

ProtocolSettings Exam::protocol() const {
  const Questions& s = settings_;
  const auto shown = [](const JsonText& map) { return JsonText(redact_settings(map.parse())); };
  return {s.protocol,
          s.api,
          dataset_->hash.substr(0, 16),
          s.shots,
          shot_source_->hash.substr(0, 16),
          s.multiturn && s.shots > 0,
          s.answer_prefix,
          s.pad_bytes,
          s.max_tokens,
          s.stop,
          s.temperature,
          s.top_p.value_or(1),
          s.top_k.value_or(-1),
          s.seed,
          shown(s.chat_template_kwargs),
          shown(s.extra_body)};
}

}  // namespace evalbisect
