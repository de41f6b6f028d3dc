#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "stats/judge.h"

namespace evalbisect {

// Given the next answers in send order, says whether those so far are enough. It remembers them only if they
// are `certain`; otherwise it is being asked what it would say. Their `question` is the row.
using StopRule = std::function<bool(std::span<const SentAnswer> next, bool certain)>;

// Takes results as they arrive, and says when to send no more. They are judged in the order of sending, since
// long replies finish last and are more often wrong. A slow reply holds that up only while it could matter.
class SendOrder {
 public:
  // `rows` is by send position. The references must outlive it.
  SendOrder(Judge& judge, const StopRule& enough, const std::vector<int>& rows, int concurrency);

  // `correct` is empty for a request that failed. Returns true to stop.
  bool add(int position, std::optional<bool> correct);

  // After a stop: the outstanding replies that `enough` did without.
  int stragglers() const { return stragglers_; }

 private:
  bool fails_at_best();
  bool enough_either_way();

  Judge& judge_;
  const StopRule& enough_;
  const std::vector<int>& rows_;
  std::size_t wave_;
  std::map<int, std::optional<bool>> waiting_;  // By position: those that overtook an outstanding request.
  int judged_ = 0;
  std::size_t since_look_ = 0;
  int stragglers_ = 0;
};

}  // namespace evalbisect
