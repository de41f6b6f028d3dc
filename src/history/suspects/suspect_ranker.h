#pragma once

#include <map>
#include <string>
#include <vector>

#include "history/suspects/suspects.h"

namespace evalbisect {

struct CommitChanges {
  std::string subject;
  Strings paths;  // Without documents.
  std::vector<Strings> path_words;
  bool has_paths = false, only_documents = false, only_tests = false;
  std::string moved_pin;  // A submodule, or a file in which it changes a version.
};

// rank_suspects() for many tests. One break often fails many, so what was read of a commit is kept.
class SuspectRanker {
 public:
  explicit SuspectRanker(const Repository& repository) : repository_(repository) {}

  std::vector<Suspect> rank(const Strings& commits, const SuspectHints& hints);

 private:
  const CommitChanges& changes_of(const std::string& commit, bool with_paths);

  const Repository& repository_;
  std::map<std::string, CommitChanges> known_;
};

}  // namespace evalbisect
