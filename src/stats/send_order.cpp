#include "stats/send_order.h"

namespace evalbisect {

SendOrder::SendOrder(Judge& judge, const StopRule& enough, const std::vector<int>& rows, int concurrency)
    : judge_(judge), enough_(enough), rows_(rows), wave_(concurrency) {}

bool SendOrder::add(int position, std::optional<bool> correct) {
  waiting_[position] = correct;
  const bool all_in = judged_ + waiting_.size() == rows_.size();
  while (auto entry = waiting_.extract(judged_)) {
    const int row = rows_[judged_++];
    judge_.add(row, entry.mapped());
    const SentAnswer answer{static_cast<std::size_t>(row), entry.mapped().value_or(false)};
    const bool told_to_stop = entry.mapped() && enough_ && enough_({&answer, 1}, true);
    if ((judge_.decided() || told_to_stop) && !all_in) return true;
  }
  // A look costs as much as there are answers waiting, so it comes once they have grown by a sixteenth.
  if (waiting_.empty() || ++since_look_ * 16 < waiting_.size()) return false;
  since_look_ = 0;
  return fails_at_best() || enough_either_way();
}

// No result favours a launch more than a right answer does. If the gate stops even so, it would have stopped
// by waiting, and there is no new way to a false alarm.
bool SendOrder::fails_at_best() {
  std::vector<SentAnswer> at_best;
  for (int position = judged_; position <= waiting_.rbegin()->first; ++position)
    at_best.push_back({static_cast<std::size_t>(rows_[position]), true});
  for (const auto& [position, correct] : waiting_)
    at_best[position - judged_].correct = correct.value_or(true);
  return judge_.add_if_decisive(at_best);
}

// A search also stops on good answers, and goes on to weigh them. So it does without only a few replies that
// a whole wave has overtaken, and only if it would stop however many of those are right.
bool SendOrder::enough_either_way() {
  constexpr std::size_t kMostStragglers = 4;
  if (!enough_ || waiting_.size() < wave_) return false;
  std::vector<SentAnswer> arrived;
  std::vector<SentAnswer> supposed;
  std::vector<std::size_t> gaps;  // In `supposed`.
  std::size_t later = waiting_.size();
  for (int position = judged_; later > 0; ++position) {
    const auto row = static_cast<std::size_t>(rows_[position]);
    if (const auto found = waiting_.find(position); found != waiting_.end()) {
      --later;
      if (found->second) supposed.push_back(arrived.emplace_back(SentAnswer{row, *found->second}));
    } else if (later >= wave_ && gaps.size() < kMostStragglers) {
      gaps.push_back(supposed.size());
      supposed.push_back({row, false});
    } else {
      break;
    }
  }
  if (!enough_(arrived, false) || !enough_(supposed, false)) return false;
  for (const std::size_t gap : gaps) {
    supposed[gap].correct = true;
    if (!enough_(supposed, false)) return false;
  }
  stragglers_ = static_cast<int>(gaps.size());
  return true;
}

}  // namespace evalbisect
