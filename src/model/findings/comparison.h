#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/run.h"

namespace evalbisect {

// One thing that two runs did not share. A side that lacks it has nothing.
struct Difference {
  std::string kind;  // commit, image, flag, env, package, hardware, system, evaluation or recipe
  std::string name;  // Within the kind. For flags and env it starts with the roles: "prefill, decode: --tp".
  std::optional<std::string> before, after;
};
EVALBISECT_FIELDS(Difference, kind, name, before, after)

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
