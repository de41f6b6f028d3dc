#include "history/verdict/timeline.h"

#include <algorithm>
#include <map>
#include <set>

namespace evalbisect {
namespace {

// Other jobs' results at the nearest base that has any, going one way from a mark.
struct Neighbours {
  int position = -1;
  PassCounts counts;
};

Neighbours others_nearby(const MarkedResults& marks, size_t index, int direction) {
  Neighbours found;
  // The limit keeps a history that one pull request fills from taking quadratic time.
  for (size_t at = index + direction, left = 200; at < marks.size() && left > 0; at += direction, --left) {
    const TestRecord& other = *marks[at].result;
    if (other.pull_request == marks[index].result->pull_request) continue;
    if (found.position >= 0 && other.position != found.position) break;
    found.position = other.position;
    found.counts.add(marks[at].good);
  }
  return found;
}

// Passes on older bases alone would not do: the branch may have broken since.
bool others_pass_around(const MarkedResults& marks, size_t index) {
  const Neighbours before = others_nearby(marks, index, -1);
  const Neighbours after = others_nearby(marks, index, 1);
  return before.counts.failed + after.counts.failed == 0 &&
         std::max(before.position, after.position) >= marks[index].result->position;
}

bool is_own_fault(const MarkedResults& marks, const std::vector<size_t>& own) {
  std::map<std::pair<int, TextId>, bool> outcome_of_code;
  return std::ranges::all_of(own, [&](size_t index) {
    const Mark& mark = marks[index];
    const auto code =
        outcome_of_code.try_emplace({mark.result->position, mark.result->head}, mark.good).first;
    return code->second == mark.good && (mark.good || others_pass_around(marks, index));
  });
}

}  // namespace

PassCounts count_marks(std::span<const Mark> marks) {
  PassCounts counts;
  for (const Mark& mark : marks) counts.add(mark.good);
  return counts;
}

Timeline::Timeline(MarkedResults all) : marks(std::move(all)) {
  std::set<std::pair<TextId, bool>> counted;
  for (size_t i = 0; i < marks.size(); ++i) {
    const TestRecord& result = *marks[i].result;
    if (i == 0 || result.position != marks[i - 1].result->position) {
      starts.push_back(i);
      counts.emplace_back();
      counted.clear();
    }
    if (result.pull_request == 0 || counted.emplace(result.pull_request, marks[i].good).second) {
      counts.back().add(marks[i].good);
    }
  }
  starts.push_back(marks.size());
  steps = find_rate_steps(counts);
}

std::span<const Mark> Timeline::between(size_t from, size_t to) const {
  return std::span(marks).subspan(starts[from], starts[to] - starts[from]);
}

std::vector<OwnFault> remove_own_faults(MarkedResults& marks) {
  const int all_failures = count_marks(marks).failed;
  std::map<TextId, std::vector<size_t>> failing;
  for (const Mark& mark : marks) {
    if (!mark.good && mark.result->pull_request != 0) failing[mark.result->pull_request];
  }
  for (size_t i = 0; i < marks.size(); ++i) {
    if (const auto own = failing.find(marks[i].result->pull_request); own != failing.end())
      own->second.push_back(i);
  }
  std::vector<OwnFault> faults;
  for (const auto& [pull_request, own] : failing) {
    const auto failures =
        static_cast<int>(std::ranges::count_if(own, [&](size_t i) { return !marks[i].good; }));
    if ((failures >= 2 || all_failures == 1) && is_own_fault(marks, own))
      faults.push_back({pull_request, failures});
  }
  std::erase_if(marks, [&](const Mark& mark) {
    return !mark.good &&
           std::ranges::binary_search(faults, mark.result->pull_request, {}, &OwnFault::pull_request);
  });
  return faults;
}

}  // namespace evalbisect
