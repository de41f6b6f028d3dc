#include "history/split_series.h"

#include <algorithm>
#include <map>

#include "model/ci_job.h"

namespace evalbisect {
namespace {

using SeriesParts = std::map<TextId, std::vector<TestRecord>>;

// The settings that not every part has.
std::string part_label(TextId settings, const SeriesParts& parts, const TextTable& texts) {
  if (settings == 0) return "settings unknown";
  Strings lines = split(texts[settings], '\n');
  std::erase_if(lines, [&](const std::string& line) {
    return line == kUsualSettings || std::ranges::all_of(parts, [&](const auto& part) {
             return part.first == 0 || std::ranges::count(split(texts[part.first], '\n'), line) > 0;
           });
  });
  return lines.empty() ? std::string(kUsualSettings) : join(lines, ", ");
}

}  // namespace

std::vector<TestSeries> split_by_settings(std::vector<TestSeries> all, const TextTable& texts) {
  std::vector<TestSeries> divided;
  for (TestSeries& series : all) {
    const auto first = std::ranges::find_if(series.results, &TestRecord::settings);
    TextId current = first == series.results.end() ? 0 : first->settings;
    const auto agrees = [&](const TestRecord& result) {
      return result.settings == 0 || result.settings == current;
    };
    if (std::ranges::all_of(series.results, agrees)) {
      divided.push_back(std::move(series));
      continue;
    }
    SeriesParts parts;
    for (const TestRecord& result : series.results) {
      if (result.settings != 0) current = result.settings;
      parts[result.passed && result.accuracy >= 0 ? result.settings : current].push_back(result);
    }
    std::map<std::string, std::vector<TestRecord>*> by_label;
    for (auto& [settings, results] : parts) by_label[part_label(settings, parts, texts)] = &results;
    const std::string start = series.configuration + (series.configuration.empty() ? "(" : " (");
    for (const auto& [label, results] : by_label)
      divided.push_back({series.test, start + label + ")", std::move(*results)});
  }
  return divided;
}

}  // namespace evalbisect
