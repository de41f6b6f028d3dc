#pragma once

#include "history/series.h"
#include "model/findings/grouping.h"

namespace evalbisect {

struct JudgedSeries {
  TestHistory history;                  // Without suspects and commands.
  int good = -1, bad = -1;              // The positions of last_good and first_bad.
  const TestRecord* failure = nullptr;  // The first bad result after the break.
  bool needs_crossed_runs = false;
};

// The verdict on results that place_results() has put in order along `commits`. A pure function.
JudgedSeries judge_series(const TestSeries& series, const TextTable& texts, const Strings& commits);

}  // namespace evalbisect
