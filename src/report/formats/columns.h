#pragma once

#include "base/text.h"

// Tables for a terminal. Each cell is one line of printable text.
namespace evalbisect {

inline constexpr size_t kTableWidth = 120;

// Columns padded to line up, however wide that makes them.
std::string align_columns(const std::vector<Strings>& rows);

// The same within `width`, for a table whose first row is its header. Text is wrapped in its column. If that
// is not enough, each row becomes a list of its cells. Nothing is cut, so only a word that is longer than a
// line sticks out.
std::string fit_table(const std::vector<Strings>& rows, size_t width);

}  // namespace evalbisect
