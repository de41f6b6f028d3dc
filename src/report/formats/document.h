#pragma once

#include <string>
#include <variant>
#include <vector>

#include "base/text.h"

namespace evalbisect {

// A report's content, written once and rendered for a terminal or as Markdown. Every string is plain text:
// the renderers escape it, so replies, logs and commit subjects can never become markup.
class Document {
 public:
  struct Heading {
    std::string text;
    int level;
  };
  struct Paragraph {
    std::string text;
  };
  struct List {
    Strings items;
  };
  struct Facts {
    std::vector<std::pair<std::string, std::string>> rows;
  };
  struct Table {
    Strings header;
    std::vector<Strings> rows;
  };
  struct Code {
    std::string text;
  };
  using Block = std::variant<Heading, Paragraph, List, Facts, Table, Code>;

  Document& heading(std::string text, int level = 2);
  Document& paragraph(std::string text);
  Document& item(std::string text);                     // Consecutive items form a list.
  Document& fact(std::string label, std::string text);  // Consecutive facts line up. Skips an empty text.
  Document& table(Strings header, std::vector<Strings> rows);
  Document& code(std::string text);                         // Commands, logs and replies: lines are kept.
  Document& append(const Document& other, int deeper = 0);  // Its headings go down by `deeper` levels.

  const std::vector<Block>& blocks() const { return blocks_; }

  std::string text() const;
  std::string markdown() const;

 private:
  template <class Kind>
  Kind& last_or_new();

  std::vector<Block> blocks_;
};

// The first ten digits of a commit hash; any other name whole.
std::string short_commit(const std::string& commit);

}  // namespace evalbisect
