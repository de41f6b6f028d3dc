#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/text.h"
#include "model/run.h"

namespace evalbisect {

struct MatrixTable {
  std::string caption;  // The recipe, and the commit if all rows share it.
  Strings header;
  std::vector<Strings> rows;
};

// A table for each recipe that has axes, and one for all that have none. An axis of `eval` with a few values
// becomes a column for each value, so that a row is a launch. Columns with nothing in them are left out.
std::vector<MatrixTable> matrix_tables(std::span<const Run> runs);

}  // namespace evalbisect
