#include "check/questions/defaults.h"

#include <fmt/format.h>

#include <cmath>

#include "check/scoring/scoring.h"
#include "stats/gate.h"

namespace evalbisect {
namespace {

// The budgets are those of lm-eval's MMLU-Pro and AIME tasks.
void suit_to_metric(Questions& questions, const std::string& metric) {
  std::string request;
  int budget = questions.max_tokens;
  if (is_choice_metric(metric)) {
    request = metric == "mmlu-pro" ? "Choose one. End with \"the answer is (X)\", where X is its letter."
                                   : "Choose one. End with a line \"Answer: X\", where X is its letter.";
    budget = 2048;
  } else if (metric == "boxed") {
    request = "Work it out, and end with the result inside \\boxed{}.";
    budget = 32768;
  } else if (metric == "exact") {
    request = "Give the answer alone, on one line.";
  } else {
    return;
  }
  if (questions.prompt.empty()) questions.prompt = request + "\nQuestion: {question}\nAnswer:";
  if (questions.usual_budget) questions.max_tokens = budget;
  // In a chat they are not needed, and would cut off a model that restates the question.
  if (questions.usual_stop && questions.api == "chat") questions.stop.clear();
}

void suit_to_needles(Questions& questions, const ServerSizes& sizes) {
  constexpr int kTokensOfACode = 16;
  if (questions.shots > 0) throw InputError(questions.where, "the needle dataset takes no shots");
  const bool chat = questions.api == "chat";
  if (questions.prompt.empty())
    questions.prompt = chat ? "{question}" : "{question}\nAnswer: The secret code is";
  if (questions.usual_budget && !chat) questions.max_tokens = kTokensOfACode;
  if (questions.usual_stop && chat) questions.stop.clear();
  if (questions.lengths.empty()) questions.lengths = usual_needle_lengths(sizes, questions.max_tokens);
}

// A floor and a baseline must allow for the luck of sampling.
void suit_to_sampling(const Questions& questions, Gate& gate, size_t size) {
  gate.samples = questions.repeats;
  if (questions.temperature > 0 && questions.seed) gate.launches = 1;
  if (questions.repeats == 1 || gate.margin) return;
  // Three standard errors, where two samples of a question differ a quarter of the time.
  const auto samples =
      static_cast<double>(std::min<size_t>(size, questions.limit.value_or(size))) * questions.repeats;
  gate.margin = std::clamp(3 * std::sqrt(0.25 / std::max(1.0, samples)), GateSettings().margin, 1.0);
}

}  // namespace

void suit_to_dataset(Questions& questions, Gate& gate, const ServerSizes& sizes) {
  constexpr size_t kRowsOfGsm8k = 1319;
  if (!is_builtin_dataset(questions.shots_from)) load_dataset(questions.shots_from, questions.where);
  std::shared_ptr<const Dataset> dataset;
  if (questions.dataset == "needle") {
    suit_to_needles(questions, sizes);
    dataset = std::make_shared<const Dataset>(needle_questions(questions.lengths));
  } else if (!questions.lengths.empty()) {
    throw InputError(questions.where, "eval.lengths is for eval.dataset: needle");
  } else if (!is_builtin_dataset(questions.dataset)) {
    dataset = load_dataset(questions.dataset, questions.where);
  }
  if (gate.metric.empty())
    gate.metric = dataset && !dataset->metric.empty() ? dataset->metric : questions.definition().metrics[0];
  // No reply could be scored right, which would pass for a fault of the engine.
  if (is_choice_metric(gate.metric) && (!dataset || dataset->metric != "choice"))
    throw InputError(questions.where, fmt::format("the metric {} needs questions with choices", gate.metric));
  if (is_number_metric(gate.metric) && dataset && dataset->not_a_number)
    throw InputError(*dataset->not_a_number);
  if (contains(questions.prompt, "{choices}") && (!dataset || dataset->rows[0].choices.empty()))
    throw InputError(questions.where, "the prompt has {choices}, but the questions have none");
  if (dataset && questions.dataset != "needle") suit_to_metric(questions, gate.metric);
  suit_to_sampling(questions, gate, dataset ? dataset->rows.size() : kRowsOfGsm8k);
}

}  // namespace evalbisect
