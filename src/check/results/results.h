#pragma once

#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "model/answer.h"

namespace evalbisect {

inline constexpr size_t kMaxResultItems = 1'000'000;
inline constexpr size_t kMaxResultBytes = size_t{1} << 30;  // Of one file.

// What a test command wrote, with each item as the answer to a question.
class TestResults {
 public:
  // `score` is a key of the rows, or lm-eval's "METRIC" or "METRIC,FILTER". It may be empty.
  explicit TestResults(std::string score) : score_(std::move(score)) {}

  static bool is_results_file(const fs::path& path);

  // JUnit's XML, lm-eval's samples, or JSON Lines of ids and scores. Throws InputError.
  void read(const std::string& text, const std::string& file);

  // In an order that depends on their ids alone and is as good as random. A partial score counts as right for
  // a like share of the items, so that the number right follows the mean score.
  std::vector<Answer> answers() const;

  std::optional<double> mean_of_partial_scores() const;  // Nothing if every score is 0 or 1.
  Strings failed_cases() const;                          // Sorted.
  bool has_scores() const;                               // Beside test cases.
  bool has_files() const { return has_files_; }
  size_t skipped() const { return skipped_; }

 private:
  struct Item {
    Answer answer;
    double score = 0;
    bool is_case = false;
    Position where;
    std::string filter;  // lm-eval's.
  };

  void read_cases(const std::string& text, const std::string& file);
  void read_row(const Json& row, const Position& where);
  void read_sample(const Json& row, const Position& where);
  void add(Item item);

  std::string score_;
  std::map<std::string, Item> items_;  // By id.
  size_t skipped_ = 0;
  bool has_files_ = false;
};

}  // namespace evalbisect
