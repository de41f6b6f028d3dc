#include <fmt/format.h>

#include "base/json.h"
#include "base/pattern.h"
#include "ci/logs/test_log.h"

namespace evalbisect {

void check_test_count(size_t count) {
  if (count > kMaxTestsInJob)
    throw InputError(fmt::format("has more than the limit of {} tests", kMaxTestsInJob));
}

std::string portable_test_path(std::string_view path) {
  while (path.starts_with("./")) path.remove_prefix(2);
  if (!path.starts_with('/')) return std::string(path);
  // For npos the sum is 0, so this is the later of the two folders, or the whole path.
  return std::string(path.substr(std::max(path.rfind("/test/") + 1, path.rfind("/tests/") + 1)));
}

SuiteLog::File& SuiteLog::file(std::string_view path) {
  const std::string name = portable_test_path(path.substr(0, 1000));
  if (const auto known = files_.find(name); known != files_.end()) return known->second;
  check_test_count(files_.size() + 1);
  return files_[name];
}

bool SuiteLog::read(std::string_view line) {
  static const Pattern begin(R"(^Begin \(\d+/\d+\):)");
  static const Pattern path(R"(\S+\.py\b)");
  if (line.starts_with("Begin (") && begin.found_in(line)) {
    awaiting_path_ = true;
  } else if (std::exchange(awaiting_path_, false)) {
    const auto match = path.find(line);
    running_ = match ? &(file((*match)[0]) = File()) : nullptr;  // A retry starts afresh.
  } else if (read_verdict(line)) {
    running_ = nullptr;
  } else if (running_ == nullptr) {
    return false;
  } else if (line.starts_with("End (")) {
    std::exchange(running_, nullptr)->ended = true;
  } else {
    if (contains(line, "[CI Test Method] ")) running_->output.start_method();
    running_->said_ok = running_->said_ok || line == "OK" || line.starts_with("OK (");
    running_->said_failed = running_->said_failed || line.starts_with("FAILED (");
    running_->output.read(line);
  }
  return true;
}

bool SuiteLog::read_verdict(std::string_view line) {
  static const Pattern verdict(
      R"(^\S{1,3} (FAILED|TIMEOUT|PASSED)(?: on retry \(attempt \d+\))?: ?(\S+\.py)?)");
  static const Pattern listed(R"(^\s+(\S+\.py)(?:$| \())");
  if (listing_) {
    if (const auto match = listed.find(line)) {
      file((*match)[1]).passed = listing_;
      return true;
    }
    listing_.reset();
  }
  // The lines start with a tick or a cross, which a log saved in another encoding may have lost.
  if (static_cast<unsigned char>(line[0]) >= 0x80 || line[0] == '?') {
    const auto match = verdict.find(line);
    if (!match || ((*match)[2].empty() && running_ != nullptr)) return false;
    ((*match)[2].empty() ? listing_ : file((*match)[2]).passed) = (*match)[1] == "PASSED";
    return true;
  }
  if (line.starts_with("Success. Time elapsed: ")) {
    for (auto& [name, one] : files_) {
      if (one.ended && !one.passed) one.passed = true;
    }
    return true;
  }
  if (running_ != nullptr || !line.starts_with(R"({"file": )")) return false;
  const Json timing = try_parse_json(line).value_or(Json());
  if (json_at(timing, "passed").is_boolean() && !json_string(timing, "file").empty()) {
    const std::string name = json_string(timing, "file");
    for (auto& [known, one] : files_) {
      if (!known.ends_with("/" + name) && !name.ends_with("/" + known)) continue;
      one.passed = timing["passed"].get<bool>();
      return true;
    }
    file(name).passed = timing["passed"].get<bool>();
  }
  return true;
}

void SuiteLog::finish(std::vector<CiTest>& tests) {
  for (auto& [name, one] : files_) {
    // With no summary, as in a cancelled job, a file that ended is judged by what its own tests said.
    if (!one.passed && one.ended && (one.said_ok || one.said_failed)) one.passed = !one.said_failed;
    if (one.passed) tests.push_back(one.output.suite_result(name, *one.passed));
  }
}

}  // namespace evalbisect
