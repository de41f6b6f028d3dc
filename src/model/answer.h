#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/fields.h"

namespace evalbisect {

// Why an answer scored nothing.
enum class Loss {
  kWrong,
  kNoAnswer,
  kOutOfBudget,
  kCutByStopWord,
  kIgnoredStopWord,
  kLeftInReasoning,
  kLooping,
  kGarbage,
  kOtherQuestion,
  kUndecoded
};

constexpr auto names(Loss /*tag*/) {
  return std::to_array<std::string_view>({"wrong", "no_answer", "out_of_budget", "cut_by_stop_word",
                                          "ignored_stop_word", "left_in_reasoning", "looping", "garbage",
                                          "other_question", "undecoded"});
}

// The loss in words that follow a count: "3 out of budget".
std::string describe(Loss loss);

// Damage rather than a mistake: a sound engine almost never produces it.
constexpr bool is_damage(Loss loss) { return loss >= Loss::kLooping; }

// What a server sent back for one question.
struct Reply {
  std::string text;
  std::string reasoning;
  std::string finish_reason;
  std::string stop_word;  // The one that ended the reply, where the engine says.
  std::optional<int> prompt_tokens, completion_tokens;
  bool tokens_to_spare = false;  // It ended with `length` before its budget, as in a full context.
  // The prefill and decode workers that made it, where the router says: by name, or else by address.
  std::vector<std::string> workers;
};

EVALBISECT_FIELDS(Reply, text, reasoning, finish_reason, stop_word, prompt_tokens, completion_tokens,
                  tokens_to_spare, workers)

// One line of answers.jsonl. It holds all that is needed to score the reply again.
struct Answer {
  int row = 0;       // In the dataset, from 0.
  int position = 0;  // In the send order, from 0.
  std::string id;    // Of an item in a test command's results. Its row then means nothing in another run.
  std::string question;
  std::string gold;
  Reply reply;
  std::string extracted;
  bool correct = false;                 // By the run's main metric.
  std::map<std::string, bool> metrics;  // By every metric.
  std::optional<Loss> loss;
  std::optional<Loss> flaw;       // Of a right answer: what is wrong with its text all the same.
  double sent = 0, received = 0;  // Seconds since the first question was sent.
  int in_flight = 0;              // Requests in flight when it was sent, itself included.
  int attempts = 1;
  int length = 0, depth = 0;  // Of a needle: the boundary in tokens, and the percentage of text before it.
};

void fields(auto& field, Is<Answer> auto& object) {
  EVALBISECT_EACH_FIELD(row, position, correct, gold, extracted, metrics, loss, flaw, question)
  fields(field, object.reply);
  EVALBISECT_EACH_FIELD(sent, received, in_flight, attempts)
  constexpr bool kWriting = std::is_const_v<std::remove_reference_t<decltype(object)>>;
  if (!kWriting || !object.id.empty()) field("id", object.id);
  if (kWriting && object.length == 0) return;
  EVALBISECT_EACH_FIELD(length, depth)
}

// A question that had no reply after its retries: one line of failures.jsonl. It is never a wrong answer.
struct FailedRequest {
  int row = 0;
  int position = 0;
  std::string kind;  // timeout, connection, status, bad_body or aborted
  std::string error;
  int attempts = 0;
};
EVALBISECT_FIELDS(FailedRequest, row, position, kind, error, attempts)

}  // namespace evalbisect
