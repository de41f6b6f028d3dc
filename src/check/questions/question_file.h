#pragma once

#include "check/questions/dataset.h"

namespace evalbisect {

// Questions from the bytes of a file: JSON Lines, a JSON list, CSV or Parquet, with the columns that
// docs/own-tests.md lists. Throws InputError naming the line, or else the row.
Dataset parse_dataset(std::string bytes, const std::string& file);

}  // namespace evalbisect
