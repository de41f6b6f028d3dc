#pragma once

#include <absl/container/flat_hash_map.h>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

// A store's results in memory, small enough for millions: every text is a number into one table.
namespace evalbisect {

using TextId = uint32_t;  // 0 is the empty text.

class TextTable {
 public:
  TextTable() = default;
  // A copy would point into the original. Moving a deque allocates.
  TextTable(TextTable&&) = default;  // NOLINT(performance-noexcept-move-constructor)
  TextTable& operator=(TextTable&&) = default;

  TextId intern(std::string_view text);  // Equal texts get equal ids.
  TextId append(std::string_view text);  // Quicker, for texts that are never compared.
  std::string_view operator[](TextId id) const { return texts_[id]; }
  size_t size() const { return texts_.size(); }

 private:
  std::deque<std::string> blocks_;
  std::vector<std::string_view> texts_{""};
  absl::flat_hash_map<uint64_t, TextId> ids_;  // By hash.
};

// One result of one test.
struct TestRecord {
  int position = -1;  // Of its base on the branch, once placed.
  bool passed = false;
  float accuracy = -1;  // Negative if there is none.
  int questions = 0;
  TextId base = 0, head = 0, pull_request = 0, runner = 0, machine = 0, image = 0;
  TextId job = 0;       // Its address, else its name.
  TextId failure = 0;   // The error, then the traceback's files, a line each.
  TextId settings = 0;  // As in CiTest.
  TextId run = 0;       // The folder, if evalbisect made the result itself.
};

// The results of one test in one configuration.
struct TestSeries {
  std::string test, configuration;
  std::vector<TestRecord> results;
};

}  // namespace evalbisect
