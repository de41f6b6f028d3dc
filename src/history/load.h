#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/mainline.h"
#include "history/series.h"
#include "model/findings/grouping.h"
#include "store/store.h"

namespace evalbisect {

struct LoadedHistory {
  TextTable texts;
  std::vector<TestSeries> series;  // By test, then configuration.
};

// Every imported job of the store, once, and those of its own runs that say how a commit fares.
LoadedHistory load_history(const Store& store);

// Keeps the series that a name means: the test of that name; else those whose name ends with it, or that it
// ends with, at a "/", "::" or "."; else, if `loosely`, those that contain it. A run's cell is a name too.
void select_test(std::vector<TestSeries>& series, const std::string& given, bool loosely);

// For --test. Throws InputError unless select_test() finds it strictly.
void require_known_test(const Store& store, const std::string& given);

// Sets each result's position and sorts by it, those with none first, then applies split_by_settings().
// Returns the commits that have none.
std::vector<UnplacedBase> place_results(LoadedHistory& history, const Mainline& mainline);

struct PastTestResult {
  std::string base;  // A full hash.
  bool passed = false;
  std::optional<double> accuracy;
  std::optional<int> questions;
  std::string test, configuration;
  std::string pull_request;
  std::string run_dir;  // If evalbisect made the result itself.
  std::string error;
  Strings files;  // Those in the traceback.
};

// The results of one test, as select_test() finds it strictly, on the first-parent history of `tip`. They
// come by configuration, each oldest first. An unknown test has none.
std::vector<PastTestResult> past_results(const Store& store, const Repository& repository,
                                         const std::string& test, const std::string& tip);

}  // namespace evalbisect
