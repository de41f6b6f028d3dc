#include "report/narrowing.h"

#include <fmt/format.h>

#include "base/unicode.h"

namespace evalbisect {
namespace {

constexpr size_t kChangesNamedInRow = 3;

std::string describe_applied(const Narrowing& result, const NarrowingProbe& probe) {
  if (probe.applied.empty()) return "none";
  if (probe.applied.size() > kChangesNamedInRow)
    return fmt::format("{} of {}", probe.applied.size(), result.differences.size());
  Strings texts;
  for (const size_t index : probe.applied) texts.push_back(result.differences.at(index));
  return one_line(join(texts, ", "), 70);
}

}  // namespace

Document narrowing_report(const Narrowing& result, int level) {
  Document document;
  document.heading(result.reason, level).fact("symptom", result.symptom);
  for (const std::string& change : result.changes) document.fact("change", change);
  document.fact("left at most", join(result.so_far, ", "));
  for (const std::string& note : result.notes) document.fact("note", note);
  document.fact("minimal recipe", result.recipe.value_or(""))
      .fact("run it again", result.repro)
      .fact("cost", fmt::format("{} and {} for {}", count_of(result.launches, "launch", "launches"),
                                count_of(result.questions, "question"),
                                count_of(result.differences.size(), "difference")));
  return document.append(narrowing_probes(result));
}

Document narrowing_probes(const Narrowing& result) {
  std::vector<Strings> rows;
  rows.reserve(result.probes.size());
  for (const NarrowingProbe& probe : result.probes)
    rows.push_back({describe_applied(result, probe), replace_all(name_of(probe.reading), "_", " "),
                    one_line(probe.reason, 70)});
  return rows.empty() ? Document()
                      : Document().table({"changes made", "result", "evidence"}, std::move(rows));
}

}  // namespace evalbisect
