#include "eval/losses.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/pattern.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

constexpr size_t kBytesExamined = 16384;

// The words that say what a text is about, and its numbers: sorted, distinct, without a plural's "s".
std::vector<std::string> topic_terms(std::string_view text) {
  static const std::set<std::string, std::less<>> common{
      "all",  "and",   "answer", "are",  "but",  "can",  "did",   "doe",  "each",  "for",
      "from", "had",   "has",    "have", "her",  "his",  "how",   "many", "more",  "much",
      "not",  "per",   "she",    "than", "that", "the",  "their", "then", "there", "they",
      "thi",  "total", "was",    "were", "what", "will", "with"};
  std::vector<std::string> terms;
  std::string term;
  for (const char c : lower(text.substr(0, kBytesExamined)) + " ") {
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      term += c;
      continue;
    }
    if (term.size() > 3 && term.ends_with('s')) term.pop_back();
    if (!term.empty() && (term[0] <= '9' || (term.size() > 2 && !common.contains(term))))
      terms.push_back(term);
    term.clear();
  }
  std::ranges::sort(terms);
  terms.erase(std::unique(terms.begin(), terms.end()), terms.end());
  return terms;
}

std::vector<std::string> shared_terms(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  std::vector<std::string> shared;
  std::ranges::set_intersection(a, b, std::back_inserter(shared));
  return shared;
}

// Broken characters, or a jumble of writing systems.
bool has_stray_characters(std::string_view text) {
  size_t characters = 0;
  size_t broken = 0;
  std::set<char32_t> scripts;
  for (text = text.substr(0, kBytesExamined); !text.empty(); ++characters) {
    const char32_t c = take_character(text);
    broken += c == kReplacementCharacter || (c < ' ' && c != '\n' && c != '\t' && c != '\r') ? 1 : 0;
    if (c >= 0x400 && c < 0x1E00) scripts.insert(c >> 8);                     // Cyrillic, Arabic, Thai...
    if (c >= 0x3040 && c < 0xD7B0) scripts.insert(c < 0xAC00 ? 0x30 : 0xAC);  // Chinese and Japanese; Korean.
  }
  return broken * 20 > characters || scripts.size() >= 3;
}

// Words with no arithmetic in them that have nothing to do with the question, or never form a sentence.
bool is_word_salad(std::string_view text, const std::vector<std::string>& question) {
  static const Pattern purposeful(
      R"(####|\d\s*[-+*/x=]\s*\$?\d|=\s*\$?\d|(?i:\b(?:answer|result|know|sorry|cannot|unable|sure|idea|think|step)\b))");
  text = trim(text.substr(0, kBytesExamined));
  if (purposeful.found_in(text)) return false;
  const auto words = 1 + std::ranges::count_if(text, [](char c) { return c == ' ' || c == '\n'; });
  const auto letters =
      std::ranges::count_if(text, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; });
  if (text.size() >= 8 && letters * 4 < std::ssize(text)) return true;
  const bool no_sentence = text.find_first_of(".?!:") == std::string_view::npos;
  if (words >= 40 && no_sentence) return true;
  const size_t shared = shared_terms(topic_terms(text), question).size();
  return (words >= 12 && shared * 10 < question.size()) || (words >= 4 && no_sentence && shared == 0);
}

// A stop word is meant to end a reply between examples, which is after a line's end.
bool is_cut_short(const Reply& reply) {
  if (trim(reply.text).empty() || contains(reply.text, "####") || reply.text.ends_with('\n')) return false;
  if (!reply.stop_word.empty()) return !reply.stop_word.starts_with('<');  // Not an end-of-turn token.
  return reply.text.ends_with(' ') && std::isalpha(static_cast<unsigned char>(trim(reply.text).back())) != 0;
}

}  // namespace

bool is_looping(std::string_view text) {
  // A short piece must fill 40 bytes; a whole sentence need only come three times.
  for (size_t period = 1; period <= 400 && 3 * period <= text.size(); ++period) {
    const size_t span = std::max<size_t>(40, 3 * period);
    if (span > text.size()) break;
    const std::string_view tail = text.substr(text.size() - span);
    if (tail.substr(period) == tail.substr(0, span - period)) return true;
  }
  return false;
}

LossClassifier::LossClassifier(std::vector<std::string> questions, bool has_stop_words)
    : questions_(std::move(questions)), has_stop_words_(has_stop_words) {}

// Rare terms count for more.
double LossClassifier::weight(const Terms& terms) const {
  double sum = 0;
  for (const std::string& term : terms) {
    const auto found = questions_with_.find(term);
    if (found == questions_with_.end()) continue;
    sum += std::log(1 + static_cast<double>(questions_.size()) / static_cast<double>(found->second.size()));
  }
  return sum;
}

bool LossClassifier::fits_another_question(const Terms& reply, const Terms& own) {
  const Terms shared = shared_terms(reply, own);
  if (reply.size() < 4 || shared.size() * 10 >= own.size() * 3) return false;
  if (question_weights_.empty()) {
    for (size_t index = 0; index < questions_.size(); ++index) {
      for (std::string& term : topic_terms(questions_[index]))
        questions_with_[std::move(term)].push_back(static_cast<int>(index));
    }
    question_weights_.resize(questions_.size());
    for (const auto& [term, indices] : questions_with_) {
      const double term_weight = weight({term});
      for (const int index : indices) question_weights_[index] += term_weight;
    }
  }
  std::unordered_map<int, double> matched;
  for (const std::string& term : reply) {
    const auto found = questions_with_.find(term);
    if (found == questions_with_.end() || found->second.size() > 2000) continue;
    const double term_weight = weight({term});
    for (const int index : found->second) matched[index] += term_weight;
  }
  const double least = std::max(2.5 * weight(shared), 0.3 * weight(reply));
  return std::ranges::any_of(matched, [&](const auto& entry) {
    return entry.second > least && entry.second >= 0.35 * question_weights_[entry.first];
  });
}

Loss LossClassifier::classify(const Answer& answer) {
  const Reply& reply = answer.reply;
  const Terms own = topic_terms(answer.question);
  if (is_looping(reply.text) || is_looping(reply.reasoning)) return Loss::kLooping;
  if (has_stray_characters(reply.text) || has_stray_characters(reply.reasoning)) return Loss::kGarbage;
  if (fits_another_question(topic_terms(reply.text + " " + reply.reasoning), own))
    return Loss::kOtherQuestion;
  if (is_word_salad(reply.text, own) || is_word_salad(reply.reasoning, own)) return Loss::kGarbage;
  if (reply.finish_reason == "length") return Loss::kOutOfBudget;
  if (has_stop_words_ && is_cut_short(reply)) return Loss::kCutByStopWord;
  return answer.extracted.find_first_of("0123456789") == std::string::npos ? Loss::kNoAnswer : Loss::kWrong;
}

}  // namespace evalbisect
