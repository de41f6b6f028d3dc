#pragma once

// Finds the stretch of a cell's sound scores, oldest first, that stands for its healthy level. No score
// is turned away for being low, nor for being high unless it stands far out alone, since that would bias the
// level; only a step that noise cannot explain moves an end. `deviation` is that of one healthy score.

#include <cstddef>
#include <span>

namespace evalbisect {

// The runs whose mean is the level. More would follow a slide for longer, and add next to no precision.
inline constexpr std::size_t kLevelRuns = 20;

// Whether the mean of `after` runs lies above that of `before` by at least `least_gain`, and beyond doubt.
bool is_step_up(double gain, std::size_t before, std::size_t after, double deviation, double least_gain);

// Whether this score lies more than `least_gain` above those on either side of it, and so may be luck. The
// newest does until the next one bears it out. The first never does, since it may be all that shows a fall.
bool is_lone_peak(std::span<const double> scores, std::size_t index, double least_gain);

// The first score after the last step up that at least two scores show.
std::size_t start_of_level(std::span<const double> scores, double deviation, double least_gain);

// How many scores come before a step down or a slide. At least one, unless there is none.
std::size_t length_of_level(std::span<const double> scores, double deviation);

}  // namespace evalbisect
