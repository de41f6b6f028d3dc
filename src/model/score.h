#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "model/ci_job.h"

namespace evalbisect {

// What a source tells of how a score was measured: shots, token budget, prompt and so on. Scores are compared
// only if these are equal.
class ScoreSettings {
 public:
  // Null, an empty value and `usual` all mean that the setting was left alone. Numbers compare by value. Of a
  // value that holds text, which may be long or private, only a hash is kept.
  void set(const std::string& key, const Json& value, const Json& usual = nullptr);

  // For the name of a tool, task or model, which is kept as it is.
  void name(const std::string& key, std::string_view value);

  // A model's own name: the folder that it lies in differs between runners.
  void name_model(std::string_view path);

  std::string text() const;  // For CiTest::settings.

 private:
  std::map<std::string, std::string> values_;
};

// One evaluation's result, from a log or a results file.
struct ReportedScore {
  std::string protocol;  // As far as the shape of the output tells.
  double accuracy = 0;
  std::optional<int> questions;
  ScoreSettings settings;
  std::optional<bool> met_floor;  // If it was printed with one.
  bool unknown_scale = false;     // It fits both a share and a percentage, so `accuracy` is of no use.
  std::string row;                // The line of the table, if it is from one.

  // As a result of its own, with no test around it.
  CiTest result(std::string name) const;
};

}  // namespace evalbisect
