#include "model/hints.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

namespace evalbisect {
namespace {

std::string of_replies(int count, const Tally& tally) {
  return fmt::format("{} of {} replies", count, tally.answered);
}

std::string damage_hint(const Tally& tally) {
  std::vector<std::string> kinds;
  for (const Loss loss : {Loss::kLooping, Loss::kGarbage, Loss::kOtherQuestion, Loss::kUndecoded}) {
    if (tally.count(loss) > 0) kinds.push_back(fmt::format("{} {}", tally.count(loss), describe(loss)));
  }
  return fmt::format("{} are damaged text rather than mistakes ({}): suspect the engine, not the model",
                     of_replies(tally.damaged(), tally), fmt::join(kinds, ", "));
}

std::string budget_hint(const Run& run) {
  const Tally& tally = run.tally;
  const int spent = tally.count(Loss::kOutOfBudget);
  const int budget = run.protocol.max_tokens;
  if (tally.out_of_context * 2 <= spent)
    return fmt::format("{} used all {} tokens; raise eval.max_tokens or turn thinking off",
                       of_replies(spent - tally.out_of_context, tally), budget);
  return fmt::format(
      "{} reached a length limit before their {} tokens; see the server's context size, then eval.max_tokens",
      of_replies(tally.out_of_context, tally), budget);
}

}  // namespace

std::string extraction_hint(const Tally& tally) {
  constexpr double kUsualGap = 0.04;  // On sound replies the metrics differ by up to this much.
  constexpr double kWideGap = 0.1;
  const auto by_value = tally.metrics.find("numeric");
  if (!tally.accuracy || by_value == tally.metrics.end()) return "";
  const double gap = by_value->second - *tally.accuracy;
  // Among the few answers of a run that stopped early, a usual gap can look wide.
  if (gap < kWideGap || gap - 2 * std::sqrt(gap * (1 - gap) / tally.answered) < kUsualGap) return "";
  return fmt::format(
      "{} of {} answers are right by value, so the cause is extraction by {}; gate.metric: numeric scores by "
      "value",
      std::lround(by_value->second * tally.answered), tally.answered, tally.metric);
}

std::vector<std::string> caveats_of(const Run& run) { return run.recipe.values()["caveats"]; }

std::vector<std::string> hints_for(const Run& run) {
  const Tally& tally = run.tally;
  std::vector<std::string> hints;
  const bool damaged = tally.damaged() * 4 > tally.answered;
  if (damaged) {
    hints.push_back(damage_hint(tally));
  } else if (run.outcome == Outcome::kPass && tally.damaged() * 50 > tally.answered) {
    hints.push_back(of_replies(tally.damaged(), tally) + " are damaged text");
  }
  const auto add = [&](Loss loss, const char* text) {
    if (tally.count(loss) * 50 > tally.answered) hints.push_back(of_replies(tally.count(loss), tally) + text);
  };
  add(Loss::kUndecoded,
      " hold undecoded tokenizer marks such as Ġ; suspect the tokenizer or the detokenizer");
  add(Loss::kLeftInReasoning,
      " ended normally with the answer in the reasoning field; suspect the reasoning parser");
  add(Loss::kIgnoredStopWord, " run on past a stop word; the server ignored the stop word");
  add(Loss::kCutByStopWord, " were cut mid-line by a stop word; see eval.stop");
  if (tally.count(Loss::kNoAnswer) * 4 > tally.answered)
    add(Loss::kNoAnswer, " are empty or state no answer; see the chat template and the stop words");
  if (std::string extraction = extraction_hint(tally); !extraction.empty())
    hints.push_back(std::move(extraction));
  if (!damaged && tally.count(Loss::kOutOfBudget) * 4 > tally.answered) hints.push_back(budget_hint(run));
  return hints;
}

}  // namespace evalbisect
