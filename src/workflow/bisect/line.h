#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/git.h"
#include "model/experiment.h"

namespace evalbisect {

// Something that can be launched.
struct SearchPoint {
  std::string name;       // What the user calls it: the commit's hash, or the candidate.
  std::string commit;     // For ${COMMIT} and ${SOURCE}; may be empty.
  std::string candidate;  // For ${CANDIDATE}; may be empty.
  std::string subject;
  SourcePins sources;  // Where they differ from the cell's.
  std::string source;  // The dependency that `name` is of; empty for the engine.
};

// The cell at a point.
Experiment experiment_at(Experiment cell, const SearchPoint& point);

// The ordered points of one search, oldest first, both ends included.
struct SearchLine {
  std::vector<SearchPoint> points;
  std::string over = "commits";  // As in SearchStage.
  // For a dependency's commits: how one is pinned, its name, and where they are.
  SourcePin pin;
  std::string source;
  std::shared_ptr<const Repository> repo;
  bool fix = false;      // The oldest is the bad end.
  std::string side_end;  // The older end as it was given, if the line starts where its branch left.
  Strings notes;

  bool over_commits() const { return over == "commits"; }  // Of one repository.
  bool over_engine() const { return over_commits() && source.empty(); }
  size_t last() const { return points.size() - 1; }
  size_t good_end() const { return fix ? last() : 0; }
  size_t bad_end() const { return fix ? 0 : last(); }
};

// First-parent history. If `bad` is the older one, the search is for a fix; where neither descends from the
// other, `fix` says, and it starts at their merge base. Every point gets `candidate`. Throws InputError.
SearchLine commit_line(const Repository& repo, const std::string& good, const std::string& bad,
                       const std::string& candidate = "", bool fix = false);

// For each branch that a merge brought in: the commit that it left from, its own commits, and the merge.
std::vector<SearchLine> merged_lines(const Repository& repo, const SearchLine& outer,
                                     const SearchPoint& merge);

// One candidate a line, oldest first; blank lines and those that start with "#" are left out. `good` and
// `bad` name lines, and default to the two ends. Throws InputError.
SearchLine candidate_line(const fs::path& file, const std::string& good, const std::string& bad, bool fix);

// The commit that an image's tag, a wheel's name or a version stands for: by a hash in it, else by a tag.
std::optional<std::string> commit_of_candidate(const Repository& repo, const std::string& candidate);

// If two candidates differ only in the hash of their commit, fills in such a candidate for each commit
// between them, and returns true.
bool name_by_pattern(SearchLine& line, const std::string& older, const std::string& newer);

}  // namespace evalbisect
