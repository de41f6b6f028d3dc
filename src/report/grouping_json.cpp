#include <fmt/compile.h>
#include <fmt/format.h>

#include "base/json.h"
#include "base/secrets.h"
#include "model/outcome.h"
#include "report/grouping_report.h"

namespace evalbisect {
namespace {

// The object's text, left open for one more key.
std::string open_object(Json object) {
  redact_json(object);
  std::string text = dump_json(object);
  text.back() = ',';
  return text;
}

Json test_summary(const TestHistory& test) {
  Strings suspects;
  for (const Suspect& suspect : test.suspects) suspects.push_back(suspect.commit);
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"test", test.test},
          {"configuration", test.configuration},
          {"verdict", test.verdict},
          {"reason", test.reason},
          {"evidence", test.evidence},
          {"chance", test.chance},
          {"last_good", test.last_good},
          {"first_bad", test.first_bad},
          {"first_fixed", test.first_fixed},
          {"changes", test.changes},
          {"suspects", suspects},
          {"ranking", test.suspects},
          {"runner_check", or_null(test.runner_check)},
          {"image_check", or_null(test.image_check)},
          {"error", or_null(test.error)},
          {"passing_job", or_null(test.passing_job)},
          {"failing_job", or_null(test.failing_job)},
          {"notes", test.notes},
          {"unplaced", test.unplaced},
          {"next", or_null(test.next)}};
}

}  // namespace

void write_grouping_json(const Grouping& grouping, const std::function<void(std::string_view)>& write) {
  std::vector<UnplacedBase> unplaced = grouping.unplaced;
  for (UnplacedBase& base : unplaced) base.why = why_with_remedy(base);
  write(open_object({{"schema", kSchema}, {"branch", grouping.branch}, {"unplaced", unplaced}}) +
        R"("tests":[)");
  for (const TestHistory& test : grouping.tests) {
    write((&test == grouping.tests.data() ? "\n" : ",\n") + open_object(test_summary(test)) + R"("bases":[)");
    fmt::memory_buffer text;
    for (const BaseTally& base : test.bases) {
      fmt::format_to(fmt::appender(text),
                     FMT_COMPILE(R"({}{{"base":"{}","passed":{},"failed":{},"accuracy":)"),
                     &base == test.bases.data() ? "\n " : ",\n ", grouping.commits[base.position],
                     base.passed, base.failed);
      if (base.scored > 0) {
        fmt::format_to(fmt::appender(text), FMT_COMPILE("{}}}"), base.mean);
      } else {
        text.append(std::string_view("null}"));
      }
    }
    text.append(std::string_view("]}"));
    write({text.data(), text.size()});
  }
  write("]}\n");
}

}  // namespace evalbisect
