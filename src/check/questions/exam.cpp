#include "check/questions/exam.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/pattern.h"
#include "base/secrets.h"
#include "check/questions/needle.h"
#include "check/questions/python_random.h"

namespace evalbisect {
namespace {

constexpr uint32_t kFewShotSeed = 1234;  // lm-eval's default.
constexpr int kMostSamples = 10'000'000;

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
      dataset_(settings_.dataset == "needle"
                   ? std::make_shared<const Dataset>(needle_questions(settings_.lengths))
                   : load_dataset(settings_.dataset, settings_.where)) {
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
  const int repeats = settings_.repeats;
  if (int64_t{size} * repeats > kMostSamples)
    throw InputError(settings_.where, fmt::format("questions times repeats may be at most {}", kMostSamples));
  if (rows_.empty()) {
    rows_.resize(static_cast<size_t>(std::min(size - first, settings_.limit.value_or(size))) * repeats);
    std::iota(rows_.begin(), rows_.end(), first * repeats);
  }
  std::ranges::sort(rows_);
  rows_.erase(std::unique(rows_.begin(), rows_.end()), rows_.end());
  if (!rows_.empty() && rows_.back() >= size * repeats) {
    throw InputError(settings_.where, fmt::format("there is no row {}; the dataset has rows 0 to {}",
                                                  rows_.back(), size * repeats - 1));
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
  for (int row = 0; row <= rows_.back() / settings_.repeats; ++row)
    shots_.push_back(random.sample(available, count));
}

int Exam::wanted_tokens(int row) const { return needle_tokens(*dataset_, row / settings_.repeats); }

int Exam::filler(int row) const {
  return static_cast<int>(
      std::lround(std::max(16.0, (wanted_tokens(row) - other_tokens_) / tokens_per_word_)));
}

void Exam::calibrate(int row, int counted) {
  const int words = filler(row);
  if (last_counted_ && std::abs(words - last_counted_->first) >= 64)
    tokens_per_word_ =
        std::clamp(1.0 * (counted - last_counted_->second) / (words - last_counted_->first), 0.5, 8.0);
  other_tokens_ = counted - words * tokens_per_word_;
  last_counted_ = {words, counted};
}

// One pass over the template, so that a question's own braces stay as they are.
std::string Exam::ask(const Question& question, int row) const {
  if (settings_.prompt.empty()) return "Question: " + question.with_choices() + "\nAnswer:";
  static const Pattern slot(R"(\{\{(?:question|choices)\}\}|\{(?:question|choices)\})");
  const std::string asked = question.length > 0 ? needle_text(question, row / settings_.repeats, filler(row))
                            : contains(settings_.prompt, "{choices}") ? question.text
                                                                      : question.with_choices();
  std::string text;
  std::string_view rest = settings_.prompt;
  while (const auto match = slot.find(rest)) {
    const std::string_view found = match->at(0);
    const auto start = static_cast<size_t>(found.data() - rest.data());
    text.append(rest.substr(0, start)).append(contains(found, "choices") ? question.choices : asked);
    rest.remove_prefix(start + found.size());
  }
  return text.append(rest);
}

HttpRequest Exam::request(int row, const Endpoint& endpoint) const {
  if (!settings_.seed || settings_.repeats == 1) return generation_request(settings_, endpoint, prompt(row));
  Questions sample = settings_;
  sample.seed = *settings_.seed ^ (row % settings_.repeats);
  return generation_request(sample, endpoint, prompt(row));
}

Json Exam::prompt(int row) const {
  std::string text = padding_;
  Json messages = Json::array();
  const auto add_message = [&](const char* role, const std::string& content) {
    messages.push_back({{"role", role}, {"content", content}});
  };
  for (const uint32_t index : shots_[shots_.size() == 1 ? 0 : row / settings_.repeats]) {
    const Question& shot = shot_source_->rows[index];
    text.append(ask(shot, row)).append(settings_.answer_prefix);
    if (settings_.multiturn) {
      add_message("user", std::exchange(text, {}));
      add_message("assistant", shot.solution);
    } else {
      text.append(" ").append(shot.solution).append("\n\n");
    }
  }
  text.append(ask(question(row), row)).append(settings_.answer_prefix);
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
          shown(s.extra_body),
          s.prompt,
          s.repeats};
}

}  // namespace evalbisect
