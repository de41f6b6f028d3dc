#include "check/scoring/losses.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/pattern.h"
#include "check/scoring/damage.h"

namespace evalbisect {
namespace {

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

// Whole sentences on a subject of their own. A refusal has none.
bool is_off_topic(std::string_view text, const std::vector<std::string>& reply,
                  const std::vector<std::string>& question) {
  static const Pattern refusal(
      R"(####|(?i:\b(?:sorry|cannot|can.t|unable|not (?:sure|know|enough)|n.t know|answer|problem|question)\b))");
  const auto words = std::ranges::count_if(reply, [](const std::string& term) { return term[0] > '9'; });
  // One small number is in nearly every text.
  const auto shared = shared_terms(reply, question);
  const bool unrelated = shared.empty() || (shared.size() == 1 && shared[0].size() == 1);
  return words >= 7 && question.size() >= 4 && unrelated &&
         text.find_first_of(".?!") != std::string_view::npos &&
         !refusal.found_in(text.substr(0, kBytesExamined));
}

// A stop word is meant to end a reply between examples, which is after a line's end.
bool is_cut_short(const Reply& reply) {
  const bool thinking = trim(reply.text).empty();
  const std::string& text = thinking ? reply.reasoning : reply.text;
  if (trim(text).empty()) return false;
  if (!thinking && (contains(text, "####") || text.ends_with('\n'))) return false;
  if (!reply.stop_word.empty()) return !reply.stop_word.starts_with('<');  // Not an end-of-turn token.
  return text.ends_with(' ') && std::isalpha(static_cast<unsigned char>(trim(text).back())) != 0;
}

}  // namespace

LossClassifier::LossClassifier(std::vector<std::string> questions, std::vector<std::string> stop_words)
    : questions_(std::move(questions)), stop_words_(std::move(stop_words)) {}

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

std::optional<Loss> LossClassifier::flaw(const Reply& reply) const {
  if (has_undecoded_tokens(reply.text) || has_undecoded_tokens(reply.reasoning)) return Loss::kUndecoded;
  if (reply.finish_reason == "length" && is_looping(reply.text)) return Loss::kLooping;
  if (has_stray_characters(reply.text) || has_stray_characters(reply.reasoning)) return Loss::kGarbage;
  // A server may be asked to keep the stop word, which then ends the text.
  const bool ran_on = std::ranges::any_of(stop_words_, [&](const std::string& word) {
    const size_t at = word.empty() ? std::string::npos : reply.text.find(word);
    return at != std::string::npos && !trim(reply.text.substr(at + word.size())).empty();
  });
  return ran_on ? std::optional(Loss::kIgnoredStopWord) : std::nullopt;
}

Loss LossClassifier::classify(const Answer& answer, bool wants_number) {
  const Reply& reply = answer.reply;
  const std::optional<Loss> visible = flaw(reply);
  if (visible == Loss::kUndecoded) return *visible;
  if (is_looping(reply.text) || is_looping(reply.reasoning)) return Loss::kLooping;
  if (visible) return *visible;
  if (!wants_number && !answer.extracted.empty() && answer.extracted.size() < 40) return Loss::kWrong;
  const std::string whole = reply.text + " " + reply.reasoning;
  const Terms own = topic_terms(answer.question);
  const Terms terms = topic_terms(whole);
  if (fits_another_question(terms, own)) return Loss::kOtherQuestion;
  if (is_off_topic(whole, terms, own)) return Loss::kOtherQuestion;
  if (is_word_salad(reply.text, own) || is_word_salad(reply.reasoning, own)) return Loss::kGarbage;
  if (reply.finish_reason == "length") return Loss::kOutOfBudget;
  if (!stop_words_.empty() && is_cut_short(reply)) return Loss::kCutByStopWord;
  if (trim(reply.text).empty() && !trim(reply.reasoning).empty()) return Loss::kLeftInReasoning;
  if (!wants_number) return answer.extracted.empty() ? Loss::kNoAnswer : Loss::kWrong;
  return answer.extracted.find_first_of("0123456789") == std::string::npos ? Loss::kNoAnswer : Loss::kWrong;
}

}  // namespace evalbisect
