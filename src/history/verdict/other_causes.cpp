#include "history/verdict/other_causes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

namespace evalbisect {
namespace {

struct Factor {
  TextId TestRecord::* value;
  std::string_view noun;
};

constexpr Factor kByRunner{&TestRecord::runner, "runner"};
constexpr Factor kByMachine{&TestRecord::machine, "machine"};
constexpr Factor kByImage{&TestRecord::image, "image"};

std::string list_values(const std::set<TextId>& values, const Factor& factor, const TextTable& texts) {
  Strings names;
  for (const TextId value : values) names.emplace_back(texts[value]);
  std::ranges::sort(names);
  const std::string more = names.size() > 3 ? fmt::format(" and {} more", names.size() - 3) : "";
  names.resize(std::min<size_t>(names.size(), 3));
  return fmt::format("{}{} {}{}", factor.noun, values.size() == 1 ? "" : "s", join(names, ", "), more);
}

std::set<TextId> values_with(std::span<const Mark> marks, bool good, const Factor& factor) {
  std::set<TextId> values;
  for (const Mark& mark : marks) {
    if (mark.good == good && mark.result->*factor.value != 0) values.insert(mark.result->*factor.value);
  }
  return values;
}

// Judges by `sample`, and then divides all the marks.
std::optional<OtherCause> divide_by(const Factor& factor, const MarkedResults& sample,
                                    const MarkedResults& all, const TextTable& texts) {
  std::unordered_map<TextId, size_t> index;
  std::vector<TextId> values;
  std::vector<PassCounts> counts;
  for (const Mark& mark : sample) {
    const TextId value = mark.result->*factor.value;
    if (value == 0) continue;
    const auto [entry, is_new] = index.try_emplace(value, values.size());
    if (is_new) values.push_back(value);
    counts.resize(values.size());
    counts[entry->second].add(mark.good);
  }
  const auto found = find_failing_groups(counts);
  if (!found) return std::nullopt;
  std::set<TextId> failing;
  for (const size_t group : found->groups) failing.insert(values[group]);
  OtherCause cause{
      factor.value == kByImage.value, list_values(failing, factor, texts), {}, {}, found->chance};
  for (const Mark& mark : all) {
    (failing.contains(mark.result->*factor.value) ? cause.inside : cause.outside).push_back(mark);
  }
  return cause;
}

// How well the order of commits explains the results, and the results on the steps' two sides.
struct CommitAccount {
  double fit = 0, chance = 1;
  MarkedResults good_side, bad_side;
};

CommitAccount account_by_commit(const Timeline& timeline) {
  CommitAccount account;
  std::vector<RateStep> steps = timeline.steps;
  if (steps.empty()) {
    const auto guess = likeliest_step(timeline.counts, 0, timeline.counts.size(), true);
    if (!guess || guess->chance > 0.05) return {rate_fit(count_marks(timeline.marks))};
    steps.push_back(*guess);
  }
  const auto add = [&](std::span<const Mark> stretch, bool bad) {
    account.fit += rate_fit(count_marks(stretch));
    std::ranges::copy(stretch, std::back_inserter(bad ? account.bad_side : account.good_side));
  };
  add(timeline.between(0, steps[0].at), !steps[0].rises());
  for (const RateStep& step : steps) {
    add(timeline.between(step.at, step.to), step.rises());
    account.chance = std::min(account.chance, step.chance);
  }
  return account;
}

bool share_a_value(const std::set<TextId>& one, const std::set<TextId>& other) {
  return std::ranges::any_of(one, [&](TextId value) { return other.contains(value); });
}

}  // namespace

std::optional<OtherCause> find_other_cause(const Timeline& timeline, const TextTable& texts) {
  if (rate_fit(sum_counts(timeline.counts)) == 0) return std::nullopt;
  const CommitAccount commit = account_by_commit(timeline);
  std::optional<OtherCause> best;
  const auto offer = [&](std::optional<OtherCause> cause) {
    if (cause && (!best || cause->chance < best->chance)) best = std::move(cause);
  };
  for (const Factor& factor : {kByRunner, kByMachine, kByImage}) {
    if (auto cause = divide_by(factor, timeline.marks, timeline.marks, texts)) {
      const double lead =
          rate_fit(count_marks(cause->inside)) + rate_fit(count_marks(cause->outside)) - commit.fit;
      // A few crossed jobs may be all that sets it apart from the commit, and then the evidence is only
      // theirs.
      const bool wins = lead > 1e-6 && cause->chance <= 10 * commit.chance;
      cause->chance = std::max(cause->chance, std::exp(-lead));
      if (wins) offer(std::move(cause));
    }
    offer(divide_by(factor, commit.good_side, timeline.marks, texts));
    offer(divide_by(factor, commit.bad_side, timeline.marks, texts));
  }
  return best;
}

CauseCheck check_runners(std::span<const Mark> good, std::span<const Mark> bad, const TextTable& texts) {
  for (const Factor& factor : {kByRunner, kByMachine}) {
    const auto passing = values_with(good, true, factor);
    const auto failing = values_with(bad, false, factor);
    if (failing.size() != 1) continue;
    const std::string name = list_values(failing, factor, texts);
    if (passing.empty() || passing == failing) {
      return {fmt::format("only {} is seen, so a fault in it is not ruled out", name)};
    }
    return {fmt::format("every bad job ran on {}; the evidence cannot separate commit from {}", name,
                        factor.noun),
            true};
  }
  const auto runners = values_with(bad, false, kByRunner);
  if (runners.empty()) return {"not recorded"};
  const auto machines = values_with(bad, false, kByMachine);
  return {fmt::format("{} ran on {} different runners{}, which rules out one bad runner",
                      count_of(count_marks(bad).failed, "bad job"), runners.size(),
                      machines.empty() ? "" : fmt::format(" and {} machines", machines.size()))};
}

CauseCheck check_images(std::span<const Mark> good, std::span<const Mark> bad, const TextTable& texts) {
  const auto passing = values_with(good, true, kByImage);
  auto failing = values_with(bad, false, kByImage);
  if (passing.empty() && failing.empty()) return {"not recorded"};
  if (passing.empty() || failing.empty())
    return {"recorded on one side only, so a new image is not ruled out"};
  if (!share_a_value(passing, failing)) {
    return {fmt::format("good jobs used {} and bad jobs {}; the evidence cannot separate commit from image",
                        list_values(passing, kByImage, texts), list_values(failing, kByImage, texts)),
            true};
  }
  std::erase_if(failing, [&](TextId image) { return !passing.contains(image); });
  return {
      fmt::format("both sides used {}, which rules out a new image", list_values(failing, kByImage, texts))};
}

}  // namespace evalbisect
