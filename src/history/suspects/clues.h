#pragma once

#include <string>
#include <vector>

#include "history/suspects/suspects.h"

namespace evalbisect {

// A word that ties a commit to a failure if its paths or subject have it.
struct Clue {
  std::string word;
  double weight = 0;
  std::string why;  // "in the test's name"
};

struct Clues {
  std::vector<Clue> words;
  Strings settings;  // Flags and variables, as source code would spell them.
};

Clues find_clues(const SuspectHints& hints);

// The lower-case words of a path, name or sentence. "KVPool" gives "kvpool", "kv" and "pool".
Strings name_words(std::string_view text);

// Whether one of `words` is `word`, or a longer form of it: "disagg" is in "disaggregation".
bool mentions_word(const Strings& words, const std::string& word);

}  // namespace evalbisect
