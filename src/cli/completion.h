#pragma once

#include <string>
#include <vector>

#include "cli/command_table.h"

namespace evalbisect {

struct Completions {
  enum class Paths { kNone, kFiles, kFolders };
  struct Word {
    std::string text, description;
  };

  std::vector<Word> words;     // Each is the whole of the word being typed. One that ends in . or = goes on.
  Paths paths = Paths::kNone;  // What the shell should offer besides.
};

// `typed` is what follows the program's name. Its last word, which may be empty, is the one to complete.
Completions complete_words(const CommandInfo& top, const Strings& typed);

}  // namespace evalbisect
