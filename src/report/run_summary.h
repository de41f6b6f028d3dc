#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/run.h"
#include "report/formats/document.h"

namespace evalbisect {

// "PASS", "FAIL (crashed)", "NO VERDICT (infrastructure)".
std::string verdict_label(const Run& run);

// What a pass covered: "200 questions, peak 8 in flight, prompts up to 1100 tokens, one pass".
std::string describe_coverage(const Run& run);

// "12 wrong, 3 looping", most frequent first.
std::string describe_losses(const Tally& tally);

// Those of hints_for() that the run's reason does not give already.
Strings further_hints(const Run& run);

// "differs from the baseline by 0.31 (limit 0.02): from the first token", with the onset if it drifted.
std::string describe_drift(const Drift& drift);

// Run::fingerprint, unless that stands in for the distance from another layout.
std::optional<Drift> baseline_drift(const Run& run);

// The run's distance from its baseline, if it has one, then those from other layouts.
std::vector<Drift> drifts_of(const Run& run);

// The first few: "base 1a120754e0 → 77f0c3b2d1; concurrency 20 → 200". Empty if there are none.
std::string describe_baseline_differences(const Run& run);

// What the cell's quarantine meant for the run, with its reason and link. Empty if it has none.
std::string describe_quarantine(const Run& run);

// All that bears on what a result means, but for what its reason says and for the recipe's caveats.
Strings warnings_of(const Run& run);

// A number with so many decimals; empty if there is none.
std::string decimals(std::optional<double> value, int count);

// One run, to be read in a few seconds. With `answers`, a failure also shows a few of the replies.
Document summarise_run(const Run& run, std::span<const Answer> answers = {});

// The same without the heading.
Document describe_run(const Run& run, std::span<const Answer> answers = {});

}  // namespace evalbisect
