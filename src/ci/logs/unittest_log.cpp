#include <algorithm>

#include "base/pattern.h"
#include "ci/logs/test_log.h"

namespace evalbisect {
namespace {

// "TestAcc.test_a" from "test_a (__main__.TestAcc.test_a)". Before Python 3.11 the brackets end at the class.
std::string unittest_name(std::string_view method, std::string_view owner) {
  if (owner.starts_with("__main__.")) owner.remove_prefix(9);
  const std::string suffix = "." + std::string(method);
  return std::string(owner) + (owner.ends_with(suffix) ? "" : suffix);
}

}  // namespace

bool UnittestLog::read(std::string_view line, const std::string& script, const TestOutput& so_far) {
  static const Pattern heading(R"(^(?:FAIL|ERROR): (\w{1,200}) \(([\w.]{1,300})\))");
  static const Pattern ran(R"(^Ran (\d{1,7}) tests? in [\d.]+s)");
  static const Pattern skipped(R"(\bskipped=(\d{1,7}))");
  if (ran_ >= 0 && (line == "OK" || line.starts_with("OK (") || line.starts_with("FAILED ("))) {
    if (const auto count = skipped.find(line))
      ran_ = std::max(ran_ - static_cast<int>(*parse_int((*count)[1])), 0);
    end_session(line[0] == 'O', script, so_far);
    std::vector<CiTest> kept = std::move(tests_);
    *this = {};
    tests_ = std::move(kept);
    return true;
  }
  if (const auto count = line.starts_with("Ran ") ? ran.find(line) : std::nullopt) {
    ran_ = static_cast<int>(*parse_int((*count)[1]));
    current_ = nullptr;
  } else if (const auto match = line.starts_with("FAIL: ") || line.starts_with("ERROR: ") ? heading.find(line)
                                                                                          : std::nullopt) {
    const std::string name = unittest_name((*match)[1], (*match)[2]);
    const auto printed = started_.find(name);
    current_ =
        &failed_.try_emplace(name, printed == started_.end() ? TestOutput() : printed->second).first->second;
    running_.clear();
    check_test_count(failed_.size());
  } else {
    read_progress(line);
  }
  return false;
}

void UnittestLog::read_progress(std::string_view line) {
  static const Pattern verbose(R"(^(test\w{0,200}) \(([\w.]{1,300})\)(?: \.\.\. ?|$))");
  static const Pattern announced(R"(\[CI Test Method\] ([\w.]{1,300}))");
  const auto start = [&](std::string name) {
    running_ = std::move(name);
    current_ = &started_[running_];
    check_test_count(started_.size());
  };
  if (const auto match = line.starts_with("test") ? verbose.find(line) : std::nullopt) {
    start(unittest_name((*match)[1], (*match)[2]));
    line.remove_prefix((*match)[0].size());
  } else if (const auto method = contains(line, "[CI Test Method] ") ? announced.find(line) : std::nullopt) {
    if (!running_.ends_with((*method)[1])) start(std::string((*method)[1]));
  }
  if (current_ == nullptr) return;
  current_->read(line);
  if (running_.empty()) return;
  // The verdict follows the test's docstring, or stands alone after its output.
  if (const size_t dots = line.rfind(" ... "); dots != std::string_view::npos) line.remove_prefix(dots + 5);
  const bool skipped =
      line.starts_with("skipped '") || line.starts_with("skipped \"") || line == "expected failure";
  if (!skipped && line != "ok" && line != "FAIL" && line != "ERROR") return;
  if (skipped) started_.erase(running_);
  running_.clear();
  current_ = nullptr;
}

void UnittestLog::end_session(bool passed, const std::string& script, const TestOutput& so_far) {
  if (ran_ == 0 && passed) return;
  const bool names_passes = !started_.empty();
  const std::string suite = script.empty() ? "unittest" : script;
  // A script's module is __main__, so its file tells its tests from others of the same name.
  const auto full_name = [&](const std::string& name) {
    return script.empty() || std::ranges::count(name, '.') > 1 ? name : script + "::" + name;
  };
  // The session is a result too: a class whose set-up fails, as when a server never starts, runs no test.
  tests_.push_back(so_far.suite_result(suite, passed));
  if (!names_passes) tests_.back().suite_size = std::max(ran_, 1);
  for (const auto& [name, output] : failed_) {
    if (contains(name, ".setUp") || contains(name, ".tearDown")) continue;
    tests_.push_back(output.result(full_name(name), false));
    if (!names_passes) tests_.back().suite = suite;
    if (!names_passes && ran_ == 1) tests_.back().take_score(so_far.result(name, false));
  }
  for (const auto& [name, output] : started_) {
    if (!failed_.contains(name)) tests_.push_back(output.result(full_name(name), true));
  }
  check_test_count(tests_.size());
}

void UnittestLog::finish(std::vector<CiTest>& tests) { std::ranges::move(tests_, std::back_inserter(tests)); }

}  // namespace evalbisect
