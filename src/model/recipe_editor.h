#pragma once

#include <functional>

#include "model/experiment.h"
#include "model/run.h"

namespace evalbisect {

using ChangeSet = std::vector<size_t>;  // Ascending.

// The differences between two recipes, as changes that can be made one by one.
struct ChangeList {
  Strings descriptions;                               // "dcp: 2", "decode: --fused", "without --fast".
  Strings phrases;                                    // For a sentence: "DCP 2", "--fused on decode".
  std::function<Experiment(const ChangeSet&)> apply;  // Throws InputError.
};

// The edits of a recipe that workflows need. A result keeps the pins of the experiment that it came from.
// Everything throws InputError.
class RecipeEditor {
 public:
  virtual ~RecipeEditor() = default;

  // With these keys, which are dotted, set as --set would.
  virtual Experiment with(const Experiment& experiment,
                          const std::map<std::string, JsonText>& keys) const = 0;

  // A stored run's recipe with the image, questions and gate of `like`.
  virtual Experiment recipe_of(const Run& run, const Experiment& like) const = 0;

  // From `good`, or else the simplest stack, to `bad`; for a fix, the other way.
  virtual ChangeList changes(const Experiment& bad, const std::optional<Experiment>& good,
                             bool fix) const = 0;

  // A file that `run` takes from any folder, with its source and without secrets.
  virtual std::string file_text(const Experiment& experiment) const = 0;
};

}  // namespace evalbisect
