#pragma once

#include "recipe/dialects/dialects.h"
#include "recipe/dialects/translation.h"

namespace evalbisect {

inline constexpr int kUsualGpusPerNode = 8;

// A recipe being laid over what an upstream launcher adds to it. Launchers are driven by variables, which
// come from the CI job or else from the caller.
//
// Beside its layers, the launcher's file in recipes/dialects/ may have these tables of variables:
//   sets      the recipe's key that each one sets
//   refused   [the one value that is accepted, what to do instead]
//   not_read  the recipe's key to use instead; setting one is a caveat
//   ignored   globs of those that concern only upstream's scheduler or speed sweep
// A job's variable that is in none of them, and that nothing reads, is refused.
class Overlay : public Draft {
 public:
  Overlay(Node recipe, const Dialect& dialect, const LauncherInputs& inputs);

  const Node& constants() const { return constants_; }
  const LauncherInputs& inputs() const { return inputs_; }

  // Null if it is unset or empty.
  Node variable(const std::string& name);
  bool is_on(const std::string& name);

  // Gives a key the value that a variable calls for, if the variable is set. A recipe that says otherwise is
  // refused, unless the variable is the job's: then the recipe's value came from --set, and stays.
  void follow(const std::string& key, const Node& variable, const std::string& value);

  // xP and yD count the workers, or else the nodes of each role's one worker.
  void follow_counts(bool count_nodes);

  // "prefill" and "decode", or "server".
  Strings roles() const;

  // A role's size in `topology`.
  const Node& size(const std::string& role, const std::string& key) const;
  void follow_size(const std::string& role, const std::string& key, const Node& variable);
  void fill_size(const std::string& role, const std::string& key, int value);

  // Whether the role is expert-parallel, after following a variable that says so.
  bool follow_ep(const std::string& role, const Node& variable, bool on);

  int gpus_per_node();

  // Gives a worker the nodes that its GPUs take, unless the recipe says how many.
  void span_nodes(const std::string& role, int gpus);

  // Takes the model's entry out of the recipe, less its name and path, and lays it over the constants'
  // `entry`. A key that is not there is refused.
  Node take_entry();

  // Later layers lie over earlier ones, and the recipe over all.
  void use(const Node& layer);
  void use(const std::string& name, bool applies = true);

  Node finish();

 private:
  bool is_of_job(const Node& variable) const;
  void refuse_conflict(const Node& variable, const std::string& key, const std::string& value,
                       const Node& given) const;
  void apply_tables();

  const Dialect& dialect_;
  const Node& constants_;
  const LauncherInputs& inputs_;
  std::set<std::string> read_;
  Node layers_;
};

// Whether a launcher takes this value for "yes".
bool says_yes(const Node& value);

}  // namespace evalbisect
