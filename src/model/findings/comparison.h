#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/run.h"

namespace evalbisect {

// One question that is right on one side and wrong on the other.
struct Flip {
  Answer before, after;
};

void fields(auto& field, Is<Flip> auto& flip) {
  field("row", flip.after.row);
  field("before", flip.before);
  field("after", flip.after);
}

// Two runs of one protocol, or two scorings of one run.
struct Comparison {
  Run before, after;
  int shared = 0;                  // Questions that both answered.
  std::vector<Flip> lost, gained;  // By row.
  std::optional<double> p_value;   // That noise alone loses this much. Only for two complete runs.
  std::vector<Difference> differences;
};

}  // namespace evalbisect
