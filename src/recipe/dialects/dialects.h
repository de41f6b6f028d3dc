#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "recipe/yaml/node.h"

// Each reader turns another project's file into the tree of one of our recipes. What would change the thing
// under test is honoured or refused; anything else that is left out is listed under `caveats`.
// docs/dialects.md describes them. All throw InputError.
namespace evalbisect {

class Overlay;

// An upstream launcher.
struct Dialect {
  const char* constants;  // The name of its file in recipes/dialects/.
  const char* engine;
  const char* owner;  // For messages.
  void (*translate)(Overlay& overlay);
};

// A recipe as a file gives it, before overrides and before any launcher has added to it.
struct Job {
  Node recipe;
  Node variables;                    // Those that a CI job gives its launcher. Null for any other recipe.
  fs::path models;                   // Empty: the nearest model file.
  const Dialect* dialect = nullptr;  // Null: the model file decides.
};

// One of a file's several jobs. It is read on demand, so that a faulty one does not bar the others.
struct ListedJob {
  std::string name, variant;
  Position where;
  std::string left_out;  // Why it is no job for evalbisect, if it is not.
  std::function<Job()> read;
};

// What a cell is read with, beside its tree.
struct LauncherInputs {
  Node job_variables;
  Environment caller;
  std::string repo, candidate;
};

// Lays a cell's recipe, with its model's entry in place, over what the launcher adds.
Node over_launcher(const Dialect& dialect, Node recipe, const LauncherInputs& inputs);

// None if the file is not a list of jobs.
std::vector<ListedJob> list_jobs(const Node& root, const fs::path& file, const Environment& caller);

// Any other file: it is translated if it is another project's.
Job read_job(const Node& root, const fs::path& file, const std::string& vendor, const Environment& caller);

// Refuses a file of a known kind that has no reader, and says which kind.
void refuse_unread_kind(const Node& root);

// The launcher that a model file's entries are written for, if any. `engine` is the recipe's.
const Dialect* dialect_of_models(const std::vector<Node>& entries, const std::string& engine);

// What the launcher appends to a model's name to find its entry, before it tries the bare name.
std::string entry_suffix(const Dialect* dialect, const LauncherInputs& inputs);

}  // namespace evalbisect
