#include "search/ranges.h"

#include <algorithm>

namespace evalbisect {
namespace {

struct RangePart {
  SearchRange range;
  BisectState state;
  std::vector<std::size_t> sources;  // The observation behind each of its own.

  const BisectCause* cause() const {
    return state.status.causes.empty() ? nullptr : state.status.causes.data();
  }
};

// What one range came to. If its last part is unfinished, that is the one to go on with.
struct RangeFindings {
  std::vector<RangePart> parts;
  std::vector<std::pair<std::size_t, std::size_t>> mended;

  bool finished() const { return parts.back().state.status.finished; }
  auto first_cause() const { return std::ranges::find_if(parts, &RangePart::cause); }

  RangeFindings& add(RangeFindings more) {
    std::ranges::move(more.parts, std::back_inserter(parts));
    mended.insert(mended.end(), more.mended.begin(), more.mended.end());
    return *this;
  }
};

class RangeCutter {
 public:
  RangeCutter(const BisectProblem& problem, std::span<const BisectObservation> seen)
      : problem_(problem), seen_(seen) {}

  RangePart assess(const SearchRange& range, std::optional<Symptom> symptom, bool to_this_day = false) const {
    RangePart part{range};
    std::vector<BisectObservation> own;
    for (std::size_t index = 0; index < seen_.size(); ++index) {
      BisectObservation one = seen_[index];
      const std::size_t depth = range.without.size();
      if (one.commit < range.good || one.commit > range.bad || one.reverted.size() < depth ||
          !std::equal(range.without.begin(), range.without.end(), one.reverted.begin()))
        continue;
      one.reverted.erase(one.reverted.begin(), one.reverted.begin() + static_cast<std::ptrdiff_t>(depth));
      // The search without a culprit has begun, and what led to it stands.
      if (one.reverted.size() == 1 && one.reverted[0] == one.commit && one.commit > range.good &&
          !to_this_day)
        break;
      const bool is_revert =
          one.reverted.size() == 1 && one.commit == range.bad && one.reverted[0] > range.good;
      if ((!one.reverted.empty() && !is_revert) || (one.stored && one.commit == range.good && range.good > 0))
        continue;
      one.commit -= range.good;
      if (is_revert) one.reverted[0] -= range.good;
      own.push_back(std::move(one));
      part.sources.push_back(index);
    }
    part.state = assess_search(problem_of(part, symptom), own);
    return part;
  }

  RangeFindings search(const RangePart& part, int depth = 0) const {
    constexpr int kDeepest = 4;
    const SearchRange& range = part.range;
    const BisectState& state = part.state;
    const auto inside = [&](const SearchRange& inner) {
      return search(assess(inner, state.evidence.symptom), depth + 1);
    };
    if (const auto [broken, mended] = mended_break(part); mended > 0 && depth < kDeepest) {
      RangeFindings later = inside({mended, range.bad, range.without});
      later.mended.emplace_back(broken, mended);
      if (later.parts.back().state.status.verdict != SearchVerdict::kGoodEndFails) return later;
    }
    if (state.split) {
      RangeFindings later = inside({range.good + *state.split, range.bad, range.without});
      return later.finished() ? later.add(inside({range.good, range.good + *state.split, range.without}))
                              : later;
    }
    RangeFindings found{{part}};
    if (part.cause() == nullptr || part.cause()->proof.revert != RevertTest::kDoesNotCure ||
        depth >= kDeepest)
      return found;

    const std::size_t culprit = range.good + part.cause()->last;
    SearchRange rest{culprit, range.bad, range.without};
    rest.without.push_back(culprit);
    const RangeFindings others = inside(rest);
    if (!others.finished() || others.first_cause() == others.parts.end()) return found.add(others);
    // The first may have been mended elsewhere in the code before the second came.
    const RangePart& next = *others.first_cause();
    const std::size_t parent = next.range.good + next.cause()->first - 1;
    if (parent == culprit) return found.add(others);
    RangePart before = assess({range.good, parent, range.without}, state.evidence.symptom, true);
    const CommitRecord& record = before.state.records.back();
    const int passes_needed = state.steady > 0.5 ? 2 : 8;
    if (record.showed >= 2 || !record.testable() || before.state.launches_allowed == 0)
      return found.add(others);
    if (record.passed >= passes_needed) return {others.parts, {{culprit, parent}}};
    before.state.required = {{before.state.commits, state.evidence.questions, ProbePurpose::confirm}};
    before.state.status.finished = false;
    before.state.status.causes.clear();
    return {{std::move(before)}};
  }

 private:
  // The first bad commit by plain bisection and a later one that undid it and passed; else zeros.
  std::pair<std::size_t, std::size_t> mended_break(const RangePart& part) const {
    const auto [good, bad] = part.state.plain_range();
    const auto undone =
        problem_.undone_at && bad == good + 1 ? problem_.undone_at(part.range.good + bad) : std::nullopt;
    if (!undone || *undone >= part.range.bad || part.state.records[*undone - part.range.good].passed == 0)
      return {};
    return {part.range.good + bad, *undone};
  }

  BisectProblem problem_of(const RangePart& part, std::optional<Symptom> symptom) const {
    const std::size_t offset = part.range.good;
    BisectProblem inner = problem_;
    inner.commits = part.range.bad - offset;
    inner.symptom = symptom;
    inner.launch_budget -= std::min<std::size_t>(
        inner.launch_budget, std::ranges::count_if(seen_, [](const BisectObservation& one) {
          return !one.stored && !one.untestable;
        }));
    if (offset > 0) inner.floor.reset();
    if (!inner.suspicion.empty())
      inner.suspicion.assign(&problem_.suspicion[offset], &problem_.suspicion[part.range.bad] + 1);
    if (inner.commits < problem_.commits) inner.history.clear();
    if (problem_.drift)
      inner.drift = [this, &part](std::size_t one, std::size_t other) {
        return problem_.drift(part.sources[one], part.sources[other]);
      };
    if (problem_.can_revert)
      inner.can_revert = [this, offset](std::size_t commit, std::size_t at) {
        return problem_.can_revert(commit + offset, at + offset);
      };
    if (problem_.undone_at) {
      inner.undone_at = [this, offset](std::size_t commit) {
        const auto undone = problem_.undone_at(commit + offset);
        return undone ? std::optional(*undone - offset) : undone;
      };
    }
    return inner;
  }

  const BisectProblem& problem_;
  std::span<const BisectObservation> seen_;
};

// A part's status in the numbering of the whole.
BisectStatus status_of(const RangePart& part, const RangePart& whole) {
  const std::size_t offset = part.range.good;
  BisectStatus status = part.state.status;
  status.first += offset;
  status.last += offset;
  status.probability.insert(status.probability.begin(), offset, 0);
  status.probability.resize(whole.range.bad + 1);
  if (status.provisional) *status.provisional += offset;
  if (status.caches_misled_at) *status.caches_misled_at += offset;
  status.curve = whole.state.status.curve;
  status.total_drop = whole.state.status.total_drop;
  status.causes.clear();
  return status;
}

}  // namespace

BisectProbe SearchRange::outward(BisectProbe probe) const {
  probe.commit += good;
  for (std::size_t& commit : probe.reverted) commit += good;
  probe.reverted.insert(probe.reverted.begin(), without.begin(), without.end());
  return probe;
}

RangeSearch search_ranges(const BisectProblem& problem, std::span<const BisectObservation> seen) {
  const RangeCutter cutter(problem, seen);
  const RangePart whole = cutter.assess({0, problem.commits}, problem.symptom);
  RangeFindings found = cutter.search(whole);
  const auto weight = [](const RangePart& part) {
    return std::pair(part.cause() != nullptr && part.range.without.empty(),
                     (part.cause() != nullptr ? 1 : 0) + part.state.status.total_drop);
  };
  RangePart& main =
      found.finished() ? *std::ranges::max_element(found.parts, {}, weight) : found.parts.back();

  BisectStatus status = status_of(main, whole);
  status.mended = found.mended;
  status.readings.assign(seen.size(), Reading::kNoEvidence);
  const auto read = [&](const RangePart& part) {
    for (std::size_t index = 0; index < part.sources.size(); ++index)
      status.readings[part.sources[index]] = part.state.status.readings[index];
  };
  read(whole);
  bool incomplete = false;
  for (const RangePart& part : found.parts) {
    read(part);
    const bool goes_on = part.cause() != nullptr && part.cause()->proof.revert == RevertTest::kDoesNotCure &&
                         &part == &found.parts.back();
    incomplete |= part.cause() == nullptr || goes_on ||
                  (part.state.several_drops && part.cause()->proof.revert != RevertTest::kDoesNotCure);
    if (part.cause() == nullptr) continue;
    BisectCause& cause = status.causes.emplace_back(*part.cause());
    for (std::size_t* commit : {&cause.first, &cause.last, &cause.shown_at}) *commit += part.range.good;
    cause.drop = part.state.steady > 0.5 ? part.state.status.total_drop : part.state.status.drop;
    cause.reverted = part.range.without;
    cause.proof.explains_drop = found.parts.size() == 1 && !part.state.several_drops &&
                                cause.proof.revert != RevertTest::kDoesNotCure;
    const auto& curve = part.state.status.curve;
    const auto [parent, own] = std::pair(curve.find(part.cause()->first - 1), curve.find(part.cause()->last));
    if ((part.state.several_drops || cause.proof.revert == RevertTest::kDoesNotCure) &&
        parent != curve.end() && own != curve.end())
      cause.drop = parent->second - own->second;
  }
  status.unexplained = incomplete && !status.causes.empty() ? status.total_drop : 0;
  for (const BisectCause& cause : status.causes)
    status.unexplained = std::max(0.0, status.unexplained - cause.drop);
  read(main);
  std::ranges::sort(status.causes, {}, &BisectCause::first);
  for (const BisectObservation& one : seen) {
    status.launches += one.stored || one.untestable ? 0 : 1;
    status.questions += one.stored ? 0 : one.answers.size();
  }
  return {main.range, std::move(main.state), std::move(status)};
}

}  // namespace evalbisect
